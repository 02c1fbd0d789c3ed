"""Cases: a named search, with its pictures and its marks, kept in the index."""

import math
import sqlite3
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np

from index import limits
from index.answers import Query, Verdict
from index.crops import crop_pixels
from index.records import box_of
from index.store import VECTOR_TYPE, Connection, Store, get_meta
from index.trail import Place, Trail
from mos_model import boxes
from mos_model.errors import MosError

NEAR_S, SAME_IOU, SAME_LOOK = 0.5, 0.5, 0.6
"""How close an appearance must be to a mark, in time, place and look, after the mark's file was indexed again."""


@dataclass(frozen=True)
class Case:
    """Every change is saved at once."""

    store: Store
    id: int

    @property
    def name(self) -> str:
        with self.store.reading() as db:
            return self._name(db)

    def rename(self, name: str) -> None:
        with self.store.writing() as db:
            if self._name(db) != (name := _tidy(name)) and _exists(db, name):
                raise MosError(f"There is already a case named {name!r}. Choose another name.")
            db.execute("UPDATE cases SET name = ? WHERE id = ?", (name, self.id))

    def delete(self) -> None:
        with self.store.writing() as db:
            db.execute("DELETE FROM cases WHERE id = ?", (self.id,))
        self.store.empty_log()

    def add_crop(self, crop: bytes) -> None:
        """Add a picture of the person, as `Index.crop_of` gives it. One that the case holds is not added twice."""
        crop_pixels(crop)  # anything else would fail every later search of the case
        with self.store.writing() as db:
            self._name(db)
            if not db.execute("SELECT 1 FROM case_crops WHERE owner = ? AND jpeg = ?", (self.id, crop)).fetchone():
                db.execute("INSERT INTO case_crops VALUES (NULL, ?, ?)", (self.id, crop))

    def remove_crop(self, crop: bytes) -> None:
        with self.store.writing() as db:
            db.execute("DELETE FROM case_crops WHERE owner = ? AND jpeg = ?", (self.id, crop))
        self.store.empty_log()

    def mark(self, appearance: int, verdict: Verdict | None) -> None:
        """Confirm or reject an appearance, or with None clear its mark."""
        with self.store.writing() as db:
            self._name(db)
            place = "SELECT NULL, ?, file, offset_s, x1, y1, x2, y2, ?, vector FROM appearances WHERE id = ?"
            if not db.execute(f"INSERT INTO marks {place}", (self.id, verdict, appearance)).rowcount:
                raise MosError(f"The index has no appearance {appearance}. Search again for current ones.")

    def undo(self) -> bool:
        """Take back the latest mark. False if there is none."""
        with self.store.writing() as db:
            latest = "SELECT max(id) FROM marks WHERE owner = ?"
            return db.execute(f"DELETE FROM marks WHERE id = ({latest})", (self.id,)).rowcount > 0

    def query(self) -> Query:
        with self.store.reading() as db:
            self._name(db)
            crops = db.execute("SELECT jpeg FROM case_crops WHERE owner = ? ORDER BY id", (self.id,)).fetchall()
            verdicts, _ = _verdicts(db, self.id)
        confirmed, rejected = (tuple(a for a, v in verdicts.items() if v == kind) for kind in ("confirmed", "rejected"))
        return Query(tuple(row["jpeg"] for row in crops), confirmed, rejected)

    def lost(self) -> int:
        """How many confirmed hits match no appearance any more, as when their file was overwritten."""
        with self.store.reading() as db:
            return _verdicts(db, self.id)[1].count("confirmed")

    def _name(self, db: Connection) -> str:
        if not (row := db.execute("SELECT name FROM cases WHERE id = ?", (self.id,)).fetchone()):
            raise MosError("That case does not exist, or was deleted. Start a new one.")
        return row["name"]


class Cases:
    def __init__(self, store: Store) -> None:
        self._store = store

    def all(self) -> dict[str, Case]:
        """By name, the newest first."""
        with self._store.reading() as db:
            return {name: Case(self._store, n) for n, name in db.execute("SELECT id, name FROM cases ORDER BY id DESC")}

    def new(self, name: str) -> Case:
        """A name that is taken gets a number."""
        name = _tidy(name)
        with self._store.writing() as db:
            free = next(n for n in _numbered_names(name) if not _exists(db, n))
            row = db.execute("INSERT INTO cases VALUES (NULL, ?, ?) RETURNING id", (free, time.time())).fetchall()[0]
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


def _verdicts(db: Connection, case: int) -> tuple[dict[int, Verdict | None], list[Verdict | None]]:
    """The latest verdict on each appearance, and on each place where the index no longer has the person."""
    reach_s = max(NEAR_S, 1 / get_meta(db)["fps"])
    found, lost = {}, {}
    for mark in db.execute("SELECT * FROM marks WHERE owner = ? ORDER BY id", (case,)).fetchall():
        if appearance := _marked_appearance(db, mark, reach_s):
            found[appearance] = mark["verdict"]
        else:
            lost[mark["file"], mark["offset_s"], box_of(mark)] = mark["verdict"]
    return found, list(lost.values())


def _marked_appearance(db: Connection, mark: sqlite3.Row, reach_s: float) -> int | None:
    """`reach_s` is how long before their first sighting, or after their last, a person may have been in view."""
    offset_s = mark["offset_s"]
    near = db.execute(
        "SELECT * FROM appearances WHERE file = ? AND start_s <= ? AND end_s >= ? AND NOT rejected",
        (mark["file"], offset_s + reach_s, offset_s - reach_s),
    ).fetchall()
    if not near:
        return None
    for row in near:
        if all(row[column] == mark[column] for column in ("offset_s", "x1", "y1", "x2", "y2", "vector")):
            return row["id"]
    expected = [_trail_around(db, row["id"], offset_s).expected_at(offset_s) for row in near]
    overlap = boxes.iou(np.array([box_of(mark)]), np.array(expected))[0]
    marked, *vectors = (np.frombuffer(row["vector"], VECTOR_TYPE).astype(np.float32) for row in (mark, *near))
    likeness = np.stack(vectors) @ marked
    fits = (overlap >= SAME_IOU) & (likeness >= SAME_LOOK)
    return near[np.where(fits, overlap + likeness, 0).argmax()]["id"] if fits.any() else None


def _trail_around(db: Connection, appearance: int, offset_s: float) -> Trail:
    """Of the two sightings on either side of this offset."""
    rows = db.execute(
        """SELECT * FROM (SELECT * FROM sightings WHERE appearance = :id AND offset_s < :at ORDER BY 2 DESC LIMIT 2)
           UNION ALL
           SELECT * FROM (SELECT * FROM sightings WHERE appearance = :id AND offset_s >= :at ORDER BY 2 LIMIT 2)
           ORDER BY offset_s""",
        {"id": appearance, "at": offset_s},
    )
    return Trail((Place(row["offset_s"], box_of(row)) for row in rows), math.inf)
