"""An index's folder, and transactions on its SQLite file: the one source of truth."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from index.actors import THIS_USER
from index.audit import FIRST_ACTION, AuditLog
from index.database import Connection, Database, explained
from mos_model.errors import MosError, check_format
from mos_model.files import replacing

FORMAT_VERSION = 1
DEFAULT_INDEX = Path("mos-index")
DATABASE_NAME = "index.sqlite"
SETUP = "PRAGMA foreign_keys = ON; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON"
VECTOR_TYPE = "<f2"
REVISION = "(SELECT CAST(value AS INTEGER) FROM meta WHERE key = 'revision')"
AMONG = "IN (SELECT value FROM json_each(?))"
"""Takes what `listed` gives."""


class Store(Database):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder, DATABASE_NAME, SETUP)
        self.audit = AuditLog(folder)
        if not (folder / DATABASE_NAME).is_file():
            raise MosError(
                f"There is no index in {folder}. Run `python -m index.build GALLERY`, or name one with --index."
            )
        with self.reading() as db:
            version = db.execute("PRAGMA user_version").fetchone()[0]
        if version < 1:
            raise MosError(f"{folder / DATABASE_NAME} is not a MoS Search index. Name another with --index.")
        check_format(f"The index {folder}", version, FORMAT_VERSION)

    @classmethod
    def create(cls, folder: Path, **meta: object) -> "Store":
        AuditLog(folder).record(THIS_USER, FIRST_ACTION)
        with new_database(folder) as db:
            db.executescript("BEGIN;" + Path(__file__).with_name("schema.sql").read_text())
            set_meta(db, revision=0, rewrites=0, erasures=0, wiped=0, erased_at=0, problems=[], **meta)
            db.executescript(f"PRAGMA user_version = {FORMAT_VERSION}; PRAGMA journal_mode = WAL")
        return cls(folder)

    def meta(self) -> dict[str, Any]:
        with self.reading() as db:
            return get_meta(db)

    def empty_log(self) -> bool:
        """Deleted rows linger in the write-ahead log until then. False if a reader still holds on to it."""
        with explained(self.folder):
            return not self._connection().execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]

    def wipe(self) -> None:
        """After `note_erasure`, write the file anew. SQLite zeroes a deleted row, but not where it once moved from."""
        if not _awaits_wipe(meta := self.meta()):
            return
        with explained(self.folder):
            self._connection().execute("VACUUM")
        if not self.empty_log():
            raise MosError("Another program is still reading the index, and holds on to its old state.")
        with self.writing() as db:
            set_meta(db, wiped=meta["erasures"])

    def _begin(self, db: Connection, begin: str) -> None:
        """A writer waits out a wipe, however long that takes."""
        while True:
            try:
                return super()._begin(db, begin)
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or not _awaits_wipe(get_meta(db)):
                    raise


@contextmanager
def new_database(folder: Path) -> Iterator[Connection]:
    """An empty one, which becomes the folder's if the block ends without an error."""
    with explained(folder), replacing(folder / DATABASE_NAME) as partial, closing(sqlite3.connect(partial)) as db:
        yield db


def get_meta(db: Connection) -> dict[str, Any]:
    return {key: json.loads(value) for key, value in db.execute("SELECT key, value FROM meta")}


def set_meta(db: Connection, **values: object) -> None:
    db.executemany("INSERT OR REPLACE INTO meta VALUES (?, ?)", [(k, json.dumps(v)) for k, v in values.items()])


def announce(db: Connection, *, rewritten: bool) -> None:
    """Tell readers that rows were added or, if `rewritten`, that rows they may hold have changed."""
    db.execute("UPDATE meta SET value = value + 1 WHERE key = 'revision' OR (key = 'rewrites' AND ?)", (rewritten,))


def note_erasure(db: Connection) -> None:
    """Rows were deleted whose bytes must go too. It stays on record until `Store.wipe` has ended."""
    announce(db, rewritten=True)
    db.execute("UPDATE meta SET value = value + 1 WHERE key = 'erasures'")


def _awaits_wipe(meta: dict[str, Any]) -> bool:
    return meta["erasures"] > meta["wiped"]


def listed(ids: Iterable[int]) -> tuple[str]:
    return (json.dumps(list(ids)),)


def add_file(db: Connection, **columns: object) -> int:
    insert = f"INSERT INTO files (revision, {', '.join(columns)}) VALUES ({REVISION}{', ?' * len(columns)})"
    return db.execute(f"{insert} RETURNING id", tuple(columns.values())).fetchall()[0]["id"]


def update_file(db: Connection, file: int, **columns: object) -> None:
    changes = "".join(f", {name} = ?" for name in columns)
    db.execute(f"UPDATE files SET revision = {REVISION}{changes} WHERE id = ?", (*columns.values(), file))
