"""Forgetting files, cameras, a period or a person, for good."""

import math
import sqlite3
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from index.actors import THIS_USER, Actor
from index.adaptations import note_index
from index.answers import Filters
from index.audit import filter_details
from index.barring import bar_content, forgotten_period
from index.cases import Cases
from index.coverage import Files
from index.erasing import Receipt, Selection, add_copies, erase, receipt_of, record, wipe
from index.erasures import WHOLE_FILE, Erasure
from index.marks import confirmed_in, reach_of, verdicts
from index.records import box_of, file_starts
from index.scope import Scope, resolve
from index.scratch import clear_scratch
from index.site import Site
from index.store import AMONG, DEFAULT_INDEX, Connection, Store, listed, note_erasure
from mos_model.errors import MosError
from mos_model.files import sha256

NO_FILTERS = Filters()


def forget(
    index: str | Path = DEFAULT_INDEX,
    *,
    files: Sequence[str | Path] = (),
    filters: Filters = NO_FILTERS,
    case: str | None = None,
    delete: bool = False,
    by: Actor = THIS_USER,
) -> Receipt:
    """Forget the footage that `files` and `filters` both select, or else a case with its confirmed hits.

    Without `delete`, only say what would go. It may run during a build.
    """
    footage = bool(files or filters.cameras or filters.after or filters.before)
    if footage == (case is not None):
        raise MosError("Say what to forget: footage, by --file, --camera, --after or --before; or a person, by --case.")
    if "" in (filters.after, filters.before):  # as from a script's unset variable, which must not widen the period
        raise MosError("--after or --before is empty. Give a time, or leave the option out.")
    store = Store(Path(index))
    site, person = Site.load(store.folder), None if case is None else Cases(store).named(case)
    named = _named_files(store, [files] if isinstance(files, str) else files)
    with store.writing() if delete else store.reading() as db:
        scope = _scope(db, site, filters)
        chosen = _of_person(db, person.id) if person else _of_footage(db, site, scope, set(named))
        add_copies(db, chosen, spared=set())
        receipt = receipt_of(store, db, chosen, _holds_on(db, chosen), _twins(db, chosen), delete)
        if not delete:
            return receipt
        if receipt.held:
            cases = ", ".join(map(repr, receipt.held))
            raise MosError(
                f"Nothing was forgotten, since some of it is on hold. First use `case --release` on {cases}."
            )
        record(store, by, "forget", receipt, paths=list(map(str, files)), **filter_details(filters))
        erase(db, chosen)
        note_erasure(db)  # even if no row went: an earlier indexing may have left bytes
        for file, digest in named.items():
            if digest:
                bar_content(db, digest, chosen.erasures.get(file, ()))
        if footage and not files:
            periods = [
                (c, scope.after, min(scope.before, time.time())) for c in (filters.cameras and scope.cameras) or [None]
            ]
            db.executemany("INSERT INTO forgotten_periods VALUES (?, ?, ?)", periods)
    note_index(store)
    clear_scratch(store.folder)
    wipe(store)
    return receipt


def _named_files(store: Store, names: Sequence[str | Path]) -> dict[int, str | None]:
    """By id. With the hash of what the file holds now, if that still waits to be indexed."""
    gallery, found = Path(store.meta()["gallery"]), dict[int, str | None]()
    for name in map(Path, names):
        paths = [name]
        with suppress(ValueError):
            paths.append((name.parent.resolve() / name.name).relative_to(gallery))
        texts = [path.as_posix().encode(errors="replace").decode() for path in paths]
        with store.reading() as db:
            row = db.execute(
                "SELECT * FROM files WHERE path IN (?, ?) ORDER BY path != ?1", (texts[0], texts[-1])
            ).fetchone()
        if not row:
            raise MosError(f"The index has no file {name}. Give its path as a hit shows it.")
        file = gallery / row["path"]
        found[row["id"]] = sha256(file) if row["waiting"] and file.is_file() else None
    return found


def _scope(db: Connection, site: Site, filters: Filters) -> Scope:
    known = Files(site)
    known.take_in(db.execute("SELECT * FROM files").fetchall(), [])
    return resolve(filters, site, known.cameras, known.last_day)


def _of_footage(db: Connection, site: Site, scope: Scope, named: set[int]) -> Selection:
    """An appearance that only touches the period goes whole."""
    chosen, now = Selection(), time.time()
    rows = [
        r for r in db.execute("SELECT * FROM files") if r["camera"] in scope.cameras and (r["id"] in named or not named)
    ]
    for row, start in zip(rows, file_starts(rows, site), strict=True):
        before = min(scope.before, max(now, start + max(row["duration_s"], row["searched_s"])))
        if (scope.after, scope.before) == (-math.inf, math.inf):
            chosen.erasures[row["id"]] = [WHOLE_FILE]
        elif named and not row["sha256"]:
            raise MosError(f"{row['path']} is not indexed yet, so its times are not known. Leave out the period.")
        elif row["sha256"] and (erasure := forgotten_period(row, start, scope.after, before)):
            chosen.erasures[row["id"]] = [erasure]
    runs = db.execute(f"SELECT id, file, start_s, end_s FROM appearances WHERE file {AMONG}", listed(chosen.erasures))
    chosen.appearances = {number for number, file, *span in runs if chosen.erasures[file][0].covers(span, ())}
    return chosen


def _of_person(db: Connection, case: int) -> Selection:
    chosen, reach_s = Selection(appearances=confirmed_in(db, case), cases={case}), reach_of(db)
    seen = "SELECT file, s.* FROM sightings s JOIN appearances ON id = appearance WHERE id = ? ORDER BY s.offset_s"
    walks: list[list[sqlite3.Row]] = [db.execute(seen, (hit,)).fetchall() for hit in chosen.appearances]
    for walk in [*walks, *([mark] for mark in verdicts(db, case)[1])]:
        path = [(place["offset_s"], *box_of(place)) for place in walk]
        erasure = Erasure("forgotten", max(path[0][0] - reach_s, 0), path[-1][0] + reach_s, path)
        chosen.erasures.setdefault(walk[0]["file"], []).append(erasure)
    return chosen


def _holds_on(db: Connection, chosen: Selection) -> set[int]:
    pictured = db.execute(f"SELECT owner FROM case_crops WHERE id {AMONG}", listed(chosen.pictures))
    losing = chosen.cases | {row["owner"] for row in pictured}
    held = [row["id"] for row in db.execute("SELECT id FROM cases WHERE held")]
    return {case for case in held if case in losing or confirmed_in(db, case) & chosen.appearances}


def _twins(db: Connection, chosen: Selection) -> set[int]:
    alike = f"""SELECT id FROM files WHERE sha256 IN (SELECT sha256 FROM files WHERE id {AMONG})
                AND id IN (SELECT file FROM appearances)"""
    return {row["id"] for row in db.execute(alike, listed(chosen.erasures))} - chosen.erasures.keys()
