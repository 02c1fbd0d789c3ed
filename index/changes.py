"""Comparing a gallery with its index: what is new, changed, renamed or gone."""

import sqlite3
import time
from collections import Counter, defaultdict
from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

from index.erasures import Kind, erased_file
from index.gallery import GalleryFile, Listing
from index.gaps import damage, read_gaps
from index.rows import origin_columns
from index.store import Connection, Store, add_file, announce, get_meta, set_meta, update_file
from mos_model.files import sha256

Rows = dict[str, sqlite3.Row]
"""Of files, by path."""


@dataclass(frozen=True)
class Job:
    """A file that waits to be indexed."""

    id: int
    file: GalleryFile


@dataclass
class Changes:
    jobs: list[Job] = field(default_factory=list)
    """The newest first."""
    unchanged: int = 0
    renamed: int = 0
    missing: int = 0
    erased: Counter[Kind] = field(default_factory=Counter)
    problems: dict[str, str] = field(default_factory=dict)
    """By path, what is wrong with the files that were tried before and have not changed."""


def sampling_of(meta: dict[str, Any], recording: bool) -> str:
    """The options that a file's rows depend on."""
    return f"{meta['fps'] if recording else None} {meta['min_height']}"


def note_changes(store: Store, gallery: Path, listing: Listing, busy: Container[int]) -> Changes:
    """Enter the listing in the index. A file that is gone is flagged, and keeps its rows.

    The files in `busy` have a job. They are left as they are, so that a change to one is still news when its job ends.
    """
    with store.reading() as db:
        meta = get_meta(db)
        known = {row["path"]: row for row in db.execute("SELECT * FROM files")}
    renamed, gone = renamed_and_gone(gallery, listing, known)
    changes, starts = Changes(), dict[Job, float]()

    with store.writing() as db:
        before = db.total_changes
        for file in listing.files:
            row = known.get(file.path) or renamed.get(file.path)
            if row is None:
                origin = origin_columns(file, None, 0)
                starts[Job(_add_file(db, file, origin), file)] = origin["clock"]
            elif row["id"] not in busy:
                changes.renamed += file.path in renamed
                if _note_file(db, file, row, sampling_of(meta, file.recording)):
                    starts[Job(row["id"], file)] = row["clock"]
                elif kind := erased_file(row):
                    changes.erased[kind] += 1
                elif problem := row["problem"] or damage(read_gaps(row["gaps"])):
                    changes.problems[file.path] = problem
                else:
                    changes.unchanged += file.path in known
        for row in gone.values():
            if row["id"] not in busy:
                changes.missing += _note_gone(db, row, listing)
        if [tuple(problem) for problem in meta["problems"]] != listing.problems:
            set_meta(db, problems=listing.problems)
        if db.total_changes > before:
            announce(db, rewritten=changes.renamed > 0)
    changes.jobs = sorted(starts, key=lambda job: -starts[job])
    return changes


def _seen(file: GalleryFile) -> dict[str, Any]:
    return {"path": file.path, "size": file.size, "mtime_ns": file.mtime_ns, "missing": False}


def _add_file(db: Connection, file: GalleryFile, origin: dict[str, Any]) -> int:
    return add_file(db, **_seen(file), **origin, recording=file.recording, first_seen=time.time())


def _note_file(db: Connection, file: GalleryFile, row: sqlite3.Row, sampling: str) -> bool:
    """Bring a known file's row up to date. True if the file waits."""
    renamed = file.path != row["path"]
    touched = not renamed and (row["size"], row["mtime_ns"]) != (file.size, file.mtime_ns)
    waiting = bool(row["waiting"] or touched or row["sampling"] != sampling)
    if renamed:
        origin = origin_columns(file, row["recorded"] and datetime.fromisoformat(row["recorded"]), row["duration_s"])
        if origin["clock_source"] == row["clock_source"] == "modified":
            del origin["clock"]  # a copy has a later date, which is a worse guess
        update_file(db, row["id"], **_seen(file), **origin, waiting=waiting)
    elif touched or row["missing"] or waiting != row["waiting"]:
        update_file(db, row["id"], **_seen(file), waiting=waiting)
    return waiting


def _note_gone(db: Connection, row: sqlite3.Row, listing: Listing) -> bool:
    """True if the file is kept as missing. One that was never indexed is dropped, unless the whole drive is gone."""
    if row["sha256"] is None and listing.files:
        db.execute("DELETE FROM files WHERE id = ?", (row["id"],))
        return False
    if not row["missing"]:
        update_file(db, row["id"], missing=True)
    return not erased_file(row)


def renamed_and_gone(gallery: Path, listing: Listing, known: Rows) -> tuple[Rows, Rows]:
    """The known files that are not listed: those that have only changed their name, by their new one, and the rest."""
    present = {file.path for file in listing.files}
    gone = {path: row for path, row in known.items() if path not in present}
    by_content: dict[tuple[int, bool], dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for path, row in gone.items():
        by_content[row["hashed_size"], bool(row["recording"])][row["sha256"]].append(path)
    renamed = {}
    for file in listing.files:
        alike = None if file.path in known else by_content.get((file.size, file.recording))
        with suppress(OSError):  # it is reported when it is indexed
            if alike and (paths := alike[sha256(gallery / file.path)]):
                renamed[file.path] = gone.pop(paths.pop(0))
    return renamed, gone


def is_as_indexed(file: Path, row: sqlite3.Row) -> bool:
    """Whether a file still holds what its rows were made from. A recording may have grown since."""
    status = file.stat()
    settled = not (row["waiting"] or row["problem"])
    if settled and (status.st_size, status.st_mtime_ns) == (row["size"], row["mtime_ns"]):
        return True
    return _digest(file, row["hashed_size"], status.st_size, status.st_mtime_ns) == row["sha256"]


@lru_cache(1024)
def _digest(file: Path, first: int, *_version: int) -> str:
    """A page asks for many scenes of one recording, and hashing it for each would read gigabytes."""
    return sha256(file, first)
