"""Comparing a gallery with its index: what is new, changed, renamed or gone."""

import sqlite3
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from index.gallery import GalleryFile, Listing
from index.rows import origin_columns
from index.store import Store, announce, get_meta, set_meta, update_file
from mos_model.files import sha256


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


def sampling_of(meta: dict[str, Any], recording: bool) -> str:
    """The options that a file's rows depend on."""
    return f"{meta['fps'] if recording else None} {meta['min_height']}"


def _stored_origin(file: GalleryFile, row: sqlite3.Row) -> dict[str, Any]:
    """For a file whose content is known, but whose name has changed."""
    return origin_columns(file, row["recorded"] and datetime.fromisoformat(row["recorded"]), row["duration_s"])


def note_changes(store: Store, gallery: Path, listing: Listing) -> Changes:
    """Enter the listing in the index. A file that is gone is flagged, and keeps its rows."""
    with store.reading() as db:
        meta = get_meta(db)
        known = {row["path"]: row for row in db.execute("SELECT * FROM files")}
    present = {file.path for file in listing.files}
    gone = {path: row for path, row in known.items() if path not in present}
    renamed = _renamed(gallery, [file for file in listing.files if file.path not in known], gone)
    changes = Changes(renamed=len(renamed), missing=len(gone))

    with store.writing() as db:
        before, starts = db.total_changes, {}
        for file in listing.files:
            row = known.get(file.path) or renamed.get(file.path)
            seen = {"path": file.path, "size": file.size, "mtime_ns": file.mtime_ns, "missing": False}
            if row is None:
                new = seen | origin_columns(file, None, 0) | {"recording": file.recording, "first_seen": time.time()}
                insert = f"INSERT INTO files ({', '.join(new)}) VALUES ({', '.join('?' * len(new))}) RETURNING id"
                job = Job(db.execute(insert, tuple(new.values())).fetchone()[0], file)
                starts[job] = new["clock"]
                continue
            touched = file.path in known and (row["size"], row["mtime_ns"]) != (file.size, file.mtime_ns)
            waiting = row["waiting"] or touched or row["sampling"] != sampling_of(meta, file.recording)
            if file.path in renamed:
                update_file(db, row["id"], **seen, **_stored_origin(file, row), waiting=waiting)
            elif touched or row["missing"] or waiting != row["waiting"]:
                update_file(db, row["id"], **seen, waiting=waiting)
            if waiting:
                starts[Job(row["id"], file)] = row["clock"]
            elif file.path in known and not row["problem"]:
                changes.unchanged += 1
        db.executemany("UPDATE files SET missing = 1 WHERE id = ? AND NOT missing", [(r["id"],) for r in gone.values()])
        if [tuple(problem) for problem in meta["problems"]] != listing.problems:
            set_meta(db, problems=listing.problems)
        if db.total_changes > before:
            announce(db, rewritten=bool(renamed))
    changes.jobs = sorted(starts, key=lambda job: -starts[job])
    return changes


def _renamed(gallery: Path, new: list[GalleryFile], gone: dict[str, sqlite3.Row]) -> dict[str, sqlite3.Row]:
    """By new path, the rows of files that have only changed their name. They are taken out of `gone`."""
    by_content: dict[int, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for path, row in gone.items():
        by_content[row["hashed_size"]][row["sha256"]].append(path)
    renamed = {}
    for file in new:
        with suppress(OSError):  # it is reported when it is indexed
            if file.size in by_content and (paths := by_content[file.size][sha256(gallery / file.path)]):
                renamed[file.path] = gone.pop(paths.pop(0))
    return renamed


def is_as_indexed(file: Path, row: sqlite3.Row) -> bool:
    """Whether a file still holds what its rows were made from. A recording may have grown since."""
    status = file.stat()
    settled = not (row["waiting"] or row["problem"])
    if settled and (status.st_size, status.st_mtime_ns) == (row["size"], row["mtime_ns"]):
        return True
    return sha256(file, row["hashed_size"]) == row["sha256"]
