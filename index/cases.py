"""Cases: a named search, with its pictures and its marks, kept in the index."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count

from index import limits
from index.actors import THIS_USER, Actor
from index.answers import Query, Verdict
from index.crops import crop_pixels
from index.marks import confirmed_in, verdicts
from index.retention import overdue, overdue_pictures
from index.site import Site
from index.store import Connection, Store
from mos_model.errors import MosError


@dataclass(frozen=True)
class Case:
    """Every change is saved at once."""

    store: Store
    id: int

    @property
    def name(self) -> str:
        with self.store.reading() as db:
            return self._row(db)["name"]

    @property
    def opened_by(self) -> int | None:
        """An account's id."""
        with self.store.reading() as db:
            return self._row(db)["opened_by"]

    @property
    def held(self) -> bool:
        with self.store.reading() as db:
            return bool(self._row(db)["held"])

    def hold(self, held: bool = True, by: Actor = THIS_USER) -> None:
        """While it is held, its pictures and confirmed hits neither expire nor can be forgotten."""
        self.store.audit.record(by, "hold" if held else "release", self)
        with self.store.writing() as db:
            db.execute("UPDATE cases SET held = ? WHERE id = ?", (held, self.id))

    def rename(self, name: str, by: Actor = THIS_USER) -> None:
        with self.store.writing() as db:
            if (former := self._row(db)["name"]) != (name := _tidy(name)) and _exists(db, name):
                raise MosError(f"There is already a case named {name!r}. Choose another name.")
            self.store.audit.record(by, "case renamed", case_number=self.id, former=former, name=name)
            db.execute("UPDATE cases SET name = ? WHERE id = ?", (name, self.id))

    def delete(self, by: Actor = THIS_USER) -> None:
        if self.held:
            raise MosError("The case is on hold. Release it first.")
        self.store.audit.record(by, "case deleted", self)
        with self.store.writing() as db:
            db.execute("DELETE FROM cases WHERE id = ?", (self.id,))
        self.store.empty_log()

    def add_crop(self, crop: bytes, account: int | None = None) -> None:
        """Add a picture of the person, as `Index.crop_of` gives it. One that the case holds is not added twice."""
        crop_pixels(crop)  # anything else would fail every later search of the case
        with self.store.writing() as db:
            self._row(db)
            if not db.execute("SELECT 1 FROM case_crops WHERE owner = ? AND jpeg = ?", (self.id, crop)).fetchone():
                picture = self.id, time.time(), account, crop
                db.execute("INSERT INTO case_crops (owner, added, added_by, jpeg) VALUES (?, ?, ?, ?)", picture)

    def start_from(self, appearance: int, account: int | None = None) -> None:
        """Confirm an appearance, and add its clearest crop as a picture, which is erased when the appearance is."""
        self.mark(appearance, "confirmed")
        with self.store.writing() as db:
            db.execute(
                """INSERT INTO case_crops SELECT NULL, ?, ?, ?, file, a.offset_s, x1, y1, x2, y2, jpeg
                   FROM appearances a JOIN crops ON appearance = id WHERE id = ? AND rank = 0""",
                (self.id, time.time(), account, appearance),
            )

    def pictures_of(self, account: int) -> set[bytes]:
        """Those that this account added, and the copies of hits."""
        with self.store.reading() as db:
            own = "SELECT jpeg FROM case_crops WHERE owner = ? AND (added_by = ? OR offset_s NOT NULL)"
            return {row["jpeg"] for row in db.execute(own, (self.id, account))}

    def remove_crop(self, crop: bytes) -> None:
        if self.held:
            raise MosError("The case is on hold, so its pictures stay. Release it first.")
        with self.store.writing() as db:
            db.execute("DELETE FROM case_crops WHERE owner = ? AND jpeg = ?", (self.id, crop))
        self.store.empty_log()

    def mark(self, appearance: int, verdict: Verdict | None) -> None:
        """Confirm or reject an appearance, or with None clear its mark."""
        with self._marking() as db:
            place = "SELECT NULL, ?, file, offset_s, x1, y1, x2, y2, ?, vector FROM appearances WHERE id = ?"
            if not db.execute(f"INSERT INTO marks {place}", (self.id, verdict, appearance)).rowcount:
                raise MosError(f"The index has no appearance {appearance}. Search again for current ones.")

    def undo(self) -> bool:
        """Take back the latest mark. False if there is none."""
        with self._marking() as db:
            latest = "SELECT max(id) FROM marks WHERE owner = ?"
            return db.execute(f"DELETE FROM marks WHERE id = ({latest})", (self.id,)).rowcount > 0

    def query(self) -> Query:
        """Without what is past the age limit."""
        site = Site.load(self.store.folder)
        with self.store.reading() as db:
            self._row(db)
            crops = db.execute("SELECT id, jpeg FROM case_crops WHERE owner = ? ORDER BY id", (self.id,)).fetchall()
            marked, _ = verdicts(db, self.id)
            old_hits, old_pictures = overdue(db, site, marked), overdue_pictures(db, site, [self.id])
        marked = {appearance: verdict for appearance, verdict in marked.items() if appearance not in old_hits}
        confirmed, rejected = (tuple(a for a, v in marked.items() if v == kind) for kind in ("confirmed", "rejected"))
        return Query(tuple(jpeg for number, jpeg in crops if number not in old_pictures), confirmed, rejected)

    def lost(self) -> int:
        """How many confirmed hits match no appearance any more, as when their file was overwritten."""
        with self.store.reading() as db:
            return len(verdicts(db, self.id)[1])

    @contextmanager
    def _marking(self) -> Iterator[Connection]:
        """On hold, a change that unconfirms a hit is refused, since the age limit would then erase it."""
        with self.store.writing() as db:
            kept = confirmed_in(db, self.id) if self._row(db)["held"] else set()
            yield db
            if kept and not kept <= confirmed_in(db, self.id):
                raise MosError("The case is on hold, so its confirmed hits stay. Release it first.")

    def _row(self, db: Connection) -> sqlite3.Row:
        if not (row := db.execute("SELECT * FROM cases WHERE id = ?", (self.id,)).fetchone()):
            raise MosError("That case does not exist, or was deleted. Start a new one.")
        return row


class Cases:
    def __init__(self, store: Store) -> None:
        self._store = store

    def all(self, opened_by: int | None = None) -> dict[str, Case]:
        """By name, the newest first. With an account's id, only those that it opened."""
        with self._store.reading() as db:
            rows = db.execute(
                "SELECT id, name FROM cases WHERE ?1 ISNULL OR opened_by = ?1 ORDER BY id DESC", (opened_by,)
            )
            return {name: Case(self._store, number) for number, name in rows}

    def new(self, name: str, opened_by: int | None = None) -> Case:
        """A name that is taken gets a number."""
        name = _tidy(name)
        with self._store.writing() as db:
            free = next(n for n in _numbered_names(name) if not _exists(db, n))
            insert = "INSERT INTO cases (name, opened, opened_by) VALUES (?, ?, ?) RETURNING id"
            row = db.execute(insert, (free, time.time(), opened_by)).fetchall()[0]
        return Case(self._store, row["id"])

    def named(self, name: str, *, create: bool = False) -> Case:
        if case := self.all().get(_tidy(name)):
            return case
        if not create:
            raise MosError(f"There is no case named {name!r}. `python -m index.manage cases` lists them.")
        return self.new(name)

    def numbered(self, number: int) -> Case:
        """By its `id`, which no other case ever gets."""
        return Case(self._store, number)


def _tidy(name: str) -> str:
    name = " ".join(name.encode(errors="replace").decode().split())
    if not 0 < len(name) <= limits.CASE_NAME_LENGTH:
        raise MosError(f"A case needs a name of 1 to {limits.CASE_NAME_LENGTH} characters.")
    return name


def _numbered_names(name: str) -> Iterator[str]:
    yield name
    for number in count(2):
        suffix = f" ({number})"
        yield name[: limits.CASE_NAME_LENGTH - len(suffix)].rstrip() + suffix


def _exists(db: Connection, name: str) -> bool:
    return bool(db.execute("SELECT 1 FROM cases WHERE name = ?", (name,)).fetchone())
