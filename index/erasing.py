"""Erasing appearances, with every copy that the index has of them. Expiry and `forget` both end here."""

import hashlib
import sqlite3
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from index.actors import Actor
from index.adaptations import clear_runs, runs_of
from index.barring import bar_content
from index.erasures import Erasure, read_erasures, stored_erasures
from index.marks import marked_appearance, reach_of
from index.packing import pack
from index.records import box_of
from index.store import AMONG, Connection, Store, announce, get_meta, listed, note_erasure, set_meta, update_file
from mos_model.errors import MosError

UNCHANGED = "The footage, any adapted model's weights, backups and hand-overs already written were not changed."


@dataclass
class Selection:
    """By id."""

    erasures: dict[int, list[Erasure]] = field(default_factory=dict)
    """By file."""
    appearances: set[int] = field(default_factory=set)
    marks: set[int] = field(default_factory=set)
    pictures: set[int] = field(default_factory=set)
    cases: set[int] = field(default_factory=set)


@dataclass(frozen=True)
class Receipt:
    """What went, or would go."""

    files: tuple[str, ...]
    """Those of which something is erased."""
    appearances: int
    """Each with its vector. Those that are not taken for people count too."""
    sightings: int
    crops: int
    marks: dict[str, int]
    pictures: dict[str, int]
    """Both by case."""
    cases: tuple[str, ...]
    """Those that go as a whole."""
    held: tuple[str, ...]
    """Cases whose hold keeps something from expiring, or stands in the way of forgetting."""
    copies: tuple[str, ...]
    """Other indexed files with the same content as a forgotten one. They stay."""
    runs: tuple[str, ...]
    """The folders of adaptation runs that lose their crops and their saved state."""
    deleted: bool
    unchanged: str = UNCHANGED


def add_copies(db: Connection, chosen: Selection, spared: set[int]) -> None:
    """Select the marks, which hold vectors, and the pictures that cases have of what goes.

    The cases in `spared` keep their pictures, and the marks that have no appearance.
    """

    def in_erased_place(row: sqlite3.Row) -> bool:
        return any(e.covers([row["offset_s"]], [box_of(row)]) for e in chosen.erasures.get(row["file"], ()))

    reach_s = reach_of(db)
    for mark in db.execute("SELECT * FROM marks").fetchall():
        goes = mark["owner"] in chosen.cases
        if not goes and mark["file"] in chosen.erasures:
            appearance = marked_appearance(db, mark, reach_s)
            goes = (
                appearance in chosen.appearances
                if appearance
                else mark["owner"] not in spared and in_erased_place(mark)
            )
        if goes:
            chosen.marks.add(mark["id"])

    going = db.execute(
        f"SELECT jpeg FROM crops WHERE appearance {AMONG} UNION ALL SELECT jpeg FROM case_crops WHERE owner {AMONG}",
        (*listed(chosen.appearances), *listed(chosen.cases)),
    )
    digests = {hashlib.sha256(jpeg).digest() for (jpeg,) in going}
    for picture in db.execute("SELECT * FROM case_crops"):
        is_copy = hashlib.sha256(picture["jpeg"]).digest() in digests or in_erased_place(picture)
        if is_copy and picture["owner"] not in spared:
            chosen.pictures.add(picture["id"])


def receipt_of(
    store: Store, db: Connection, chosen: Selection, held: set[int], copies: set[int], deleted: bool
) -> Receipt:
    def names(column: str, table: str, ids: set[int]) -> tuple[str, ...]:
        return tuple(
            row[0] for row in db.execute(f"SELECT {column} FROM {table} WHERE id {AMONG} ORDER BY 1", listed(ids))
        )

    def count(table: str) -> int:
        rows = db.execute(f"SELECT count(*) FROM {table} WHERE appearance {AMONG}", listed(chosen.appearances))
        return rows.fetchone()[0]

    def by_case(table: str, ids: set[int]) -> dict[str, int]:
        return dict(Counter(names("(SELECT name FROM cases WHERE id = owner)", table, ids)))

    losing = db.execute(f"SELECT file FROM appearances WHERE id {AMONG}", listed(chosen.appearances))
    files = names("path", "files", {row["file"] for row in losing} | _news(db, chosen).keys())
    runs = runs_of(Path(get_meta(db)["gallery"]), store.folder) if files else []
    return Receipt(
        files=files,
        appearances=len(chosen.appearances),
        sightings=count("sightings"),
        crops=count("crops"),
        marks=by_case("marks", chosen.marks),
        pictures=by_case("case_crops", chosen.pictures),
        cases=names("name", "cases", chosen.cases),
        held=names("name", "cases", held),
        copies=names("path", "files", copies),
        runs=tuple(str(run.folder) for run in runs),
        deleted=deleted,
    )


def erase(db: Connection, chosen: Selection) -> None:
    """Follow it with `wipe`, once the transaction has ended."""
    before = db.total_changes
    for table, ids in (
        ("appearances", chosen.appearances),
        ("marks", chosen.marks),
        ("case_crops", chosen.pictures),
        ("cases", chosen.cases),
    ):
        db.execute(f"DELETE FROM {table} WHERE id {AMONG}", listed(ids))
    deleted = db.total_changes > before
    if (news := _news(db, chosen)) or chosen.appearances:
        set_meta(db, erased_at=time.time())
    for file, (sha256, erased) in news.items():
        update_file(db, file, erased=erased)
        if sha256:
            bar_content(db, sha256, chosen.erasures[file])
    if deleted:
        note_erasure(db)
    else:
        announce(db, rewritten=False)


def record(store: Store, by: Actor, action: str, receipt: Receipt, **details: object) -> None:
    counts = {name: getattr(receipt, name) for name in ("appearances", "sightings", "crops")}
    in_cases = {name: sum(getattr(receipt, name).values()) for name in ("marks", "pictures")}
    store.audit.record(by, action, **details, files=len(receipt.files), **counts, **in_cases, cases=receipt.cases)


def wipe(store: Store) -> None:
    try:
        store.wipe()
        clear_runs(store)
    except (MosError, OSError) as error:
        raise MosError(
            f"What was erased is in no answer any more, but its bytes may still be on the disk. {error} "
            "To finish, run `python -m index.manage expire --delete`."
        ) from error
    pack(store)


def _news(db: Connection, chosen: Selection) -> dict[int, tuple[str | None, str]]:
    """By file, the hash and the new `erased` column, where that changes."""
    rows = db.execute(f"SELECT id, sha256, erased FROM files WHERE id {AMONG}", listed(chosen.erasures))
    return {
        file: (sha256, merged)
        for file, sha256, erased in rows
        if (merged := stored_erasures([*read_erasures(erased), *chosen.erasures[file]])) != erased
    }
