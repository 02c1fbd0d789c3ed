"""Adaptation runs, which copy a gallery's people into a folder of their own.

A run knows its gallery and no index, and an index knows no run. So both are on record in the user's settings: an
erasure then reaches the copies of earlier runs, and a later run does not copy what was erased.
"""

import hashlib
import json
import math
import os
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout

from index.barring import bar_content, barred_by_time, forgotten_of
from index.erasures import Erasure, read_erasures, stored_erasures
from index.gallery import GalleryFile
from index.rows import origin_columns
from index.site import SETTINGS_NAME, Site
from index.store import DATABASE_NAME, Store
from mos_model.errors import MosError
from mos_model.files import config_folder, private_folder, replacing, sha256

NOTE_NAME, LOCK_NAME = "copies.json", ".copies.lock"
"""In a run's folder."""

Kind = Literal["runs", "indexes"]


@dataclass(frozen=True)
class Run:
    folder: Path
    started: float
    copies: list[Path]


@contextmanager
def adapting(gallery: Path, folder: Path, copies: Sequence[str]) -> Iterator[None]:
    """Around a run's work. `copies` names what in its folder holds crops or vectors; an erasure removes those."""
    private_folder(folder)
    with FileLock(folder / LOCK_NAME):
        _put_on_record("runs", folder)
        if not ((folder / NOTE_NAME).exists() and any((folder / name).exists() for name in copies)):
            note = {"gallery": str(gallery.resolve()), "started": time.time(), "copies": copies}
            with replacing(folder / NOTE_NAME) as partial:
                partial.write_text(json.dumps(note))
        yield


def runs_of(gallery: Path, index: Path) -> list[Run]:
    """Those that are running or have copies. `index` is not a copy, even if a run made it."""
    runs = []
    for folder in _on_record("runs", NOTE_NAME):
        try:
            note = json.loads((folder / NOTE_NAME).read_bytes())
            # A state that was being saved when its run was killed has a longer name.
            held = [path for path in folder.iterdir() if path.name.rpartition(".partial.")[2] in note["copies"]]
            run = Run(folder, float(note["started"]), [path for path in held if path != index.resolve()])
            if _overlap(gallery, Path(note["gallery"])) and (run.copies or _is_running(folder)):
                runs.append(run)
        except (ValueError, KeyError, TypeError) as error:
            raise MosError(f"{folder / NOTE_NAME} is damaged. Remove that run's folder, but for its model.") from error
    return runs


def clear_runs(store: Store) -> None:
    """Remove the copies of runs that began before the index's latest erasure. Their weights stay."""
    if not (meta := store.meta())["erased_at"]:
        return
    stale = [run for run in runs_of(Path(meta["gallery"]), store.folder) if run.started <= meta["erased_at"]]
    running = [run for run in stale if _is_running(run.folder)]
    for path in [path for run in stale if run not in running for path in run.copies]:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()
    if running:
        raise MosError(f"The adaptation in {running[0].folder} is running with copies of it. Stop that.")


def note_index(store: Store) -> None:
    """For an index that erases. A user who cannot keep records cannot start a run either."""
    with suppress(OSError):
        _put_on_record("indexes", store.folder)


def inherit_erasures(store: Store) -> None:
    """If this is a run's index, have it leave out what its gallery's own indexes have erased."""
    if not ((folder := store.folder.resolve()).parent / NOTE_NAME).exists():
        return
    for site in (Store(other) for other in _on_record("indexes", DATABASE_NAME) if other != folder):
        if not _overlap(Path(site.meta()["gallery"]), Path(store.meta()["gallery"])):
            continue
        with site.reading() as theirs, store.writing() as db:
            contents = """SELECT * FROM forgotten_contents
                          UNION ALL SELECT sha256, erased FROM files WHERE sha256 NOT NULL AND erased != '[]'"""
            for digest, erased in theirs.execute(contents):
                bar_content(db, digest, read_erasures(erased))
            periods = map(tuple, theirs.execute("SELECT * FROM forgotten_periods"))
            db.executemany("INSERT INTO forgotten_periods VALUES (?, ?, ?)", periods)
        with suppress(FileNotFoundError):
            shutil.copyfile(site.folder / SETTINGS_NAME, folder / SETTINGS_NAME)


class Erased:
    """What the indexes of a gallery have erased, or hold past their age limit: all that a run must leave out."""

    def __init__(self, gallery: Path, index: Path) -> None:
        """`index` is heeded too, if it is there: its limit may be too new to be on record."""
        self._gallery = gallery.resolve()
        folders = {*_on_record("indexes", DATABASE_NAME), *[index.resolve()] * (index / DATABASE_NAME).exists()}
        galleries = [(store, Path(store.meta()["gallery"])) for store in map(Store, sorted(folders))]
        self._indexes = [(s, its, Site.load(s.folder)) for s, its in galleries if _overlap(its, self._gallery)]

    def of(
        self,
        file: GalleryFile,
        recorded: datetime | None,
        duration_s: float,
        *,
        digest: str | None = None,
        open_ended: bool = False,
    ) -> list[Erasure]:
        """`digest` is the file's SHA-256, if that is known. An `open_ended` file may go on after `duration_s`."""
        erasures, path = [], self._gallery / file.path
        for store, gallery, site in self._indexes:
            name = path.relative_to(gallery).as_posix() if path.is_relative_to(gallery) else None
            with store.reading() as db:
                row = db.execute("SELECT * FROM files WHERE path = ?", (name,)).fetchone()
                unchanged = row and not row["waiting"] and (row["size"], row["mtime_ns"]) == (file.size, file.mtime_ns)
                digest = digest or (unchanged and row["sha256"]) or sha256(path)
                columns = origin_columns(replace(file, path=name or file.path), recorded, duration_s)
                columns["first_seen"] = row["first_seen"] if row else time.time()
                columns["searched_s"] = math.inf if open_ended else 0
                erasures += read_erasures(row["erased"]) if row else []
                erasures += [*forgotten_of(db, digest), *barred_by_time(db, site, columns)]
        return read_erasures(stored_erasures(erasures))


def _overlap(one: Path, other: Path) -> bool:
    return one.is_relative_to(other) or other.is_relative_to(one)


def _is_running(folder: Path) -> bool:
    try:
        with FileLock(folder / LOCK_NAME, blocking=False):
            return False
    except Timeout:
        return True


def _put_on_record(kind: Kind, folder: Path) -> None:
    private_folder(config_folder())
    private_folder(records := config_folder() / kind)
    path = os.fsencode(folder.resolve())
    (records / hashlib.sha256(path).hexdigest()).write_bytes(path)


def _on_record(kind: Kind, holding: str) -> list[Path]:
    """The folders that are still there, with a file of this name."""
    folders = (Path(os.fsdecode(record.read_bytes())) for record in (config_folder() / kind).glob("*"))
    return sorted(folder for folder in folders if folder.is_absolute() and (folder / holding).is_file())
