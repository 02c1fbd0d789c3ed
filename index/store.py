"""An index's folder, and transactions on its SQLite file: the one source of truth."""

import json
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import Any

from mos_model.errors import MosError, check_format
from mos_model.files import replacing

FORMAT_VERSION = 1
DEFAULT_INDEX = Path("mos-index")
DATABASE_NAME, BUNDLE_NAME = "index.sqlite", "bundle"
BUSY_WAIT_S = 30
VECTOR_TYPE = "<f2"
REVISION = "(SELECT CAST(value AS INTEGER) FROM meta WHERE key = 'revision')"

Connection = sqlite3.Connection


class Store:
    """Safe to share between threads, each of which gets a connection of its own."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._local = folder, threading.local()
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
        with new_database(folder) as db:
            db.executescript("BEGIN;" + Path(__file__).with_name("schema.sql").read_text())
            set_meta(db, revision=0, rewrites=0, problems=[], **meta)
            db.executescript(f"PRAGMA user_version = {FORMAT_VERSION}; PRAGMA journal_mode = WAL")
        return cls(folder)

    def reading(self) -> AbstractContextManager[Connection]:
        """One consistent view, whatever a build commits meanwhile."""
        return self._transaction("BEGIN")

    def writing(self) -> AbstractContextManager[Connection]:
        """All of the block's changes, or none."""
        return self._transaction("BEGIN IMMEDIATE")

    def meta(self) -> dict[str, Any]:
        with self.reading() as db:
            return get_meta(db)

    def empty_log(self) -> None:
        """Deleted rows linger in the write-ahead log until then."""
        with _explained(self.folder):
            self._connection().execute("PRAGMA wal_checkpoint(TRUNCATE)")

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        with _explained(self.folder), self._connection() as db:
            db.execute(begin)
            yield db

    def _connection(self) -> Connection:
        if not hasattr(self._local, "db"):
            db = sqlite3.connect(self.folder.absolute() / DATABASE_NAME, BUSY_WAIT_S, isolation_level=None)
            db.row_factory = sqlite3.Row
            db.executescript("PRAGMA foreign_keys = ON; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON")
            self._local.db = db
        return self._local.db


@contextmanager
def new_database(folder: Path) -> Iterator[Connection]:
    """An empty one, which becomes the folder's if the block ends without an error."""
    with _explained(folder), replacing(folder / DATABASE_NAME) as partial, closing(sqlite3.connect(partial)) as db:
        yield db


@contextmanager
def _explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        if type(error) not in (sqlite3.DatabaseError, sqlite3.OperationalError):
            raise
        raise MosError(f"Cannot use the index {folder}: {error}. Check the disk and the folder.") from error


def get_meta(db: Connection) -> dict[str, Any]:
    return {key: json.loads(value) for key, value in db.execute("SELECT key, value FROM meta")}


def set_meta(db: Connection, **values: object) -> None:
    db.executemany("INSERT OR REPLACE INTO meta VALUES (?, ?)", [(k, json.dumps(v)) for k, v in values.items()])


def announce(db: Connection, *, rewritten: bool) -> None:
    """Tell readers that rows were added or, if `rewritten`, that rows they may hold have changed."""
    db.execute("UPDATE meta SET value = value + 1 WHERE key = 'revision' OR (key = 'rewrites' AND ?)", (rewritten,))


def add_file(db: Connection, **columns: object) -> int:
    insert = f"INSERT INTO files (revision, {', '.join(columns)}) VALUES ({REVISION}{', ?' * len(columns)})"
    return db.execute(f"{insert} RETURNING id", tuple(columns.values())).fetchall()[0]["id"]


def update_file(db: Connection, file: int, **columns: object) -> None:
    changes = "".join(f", {name} = ?" for name in columns)
    db.execute(f"UPDATE files SET revision = {REVISION}{changes} WHERE id = ?", (*columns.values(), file))
