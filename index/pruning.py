"""Deleting what an index holds of files that have left its gallery."""

import time
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from index.actors import THIS_USER, Actor
from index.cases import Cases
from index.changes import Rows, renamed_and_gone
from index.erasing import wipe
from index.gallery import scan
from index.opening import sole_writer
from index.retention import held_hits
from index.store import AMONG, DEFAULT_INDEX, Store, listed, note_erasure, set_meta
from mos_model.errors import MosError

MASS_SHARE = 0.5


@dataclass(frozen=True)
class Pruning:
    """What goes, or would go."""

    files: tuple[str, ...]
    appearances: int
    marks: dict[str, int]
    """By case, how many of its confirmed and rejected hits go. Its pictures stay."""
    mass_loss: str | None
    """Why this looks like a drive that is not connected, if it does."""
    deleted: bool


def prune_index(
    index: str | Path = DEFAULT_INDEX, *, delete: bool = False, force: bool = False, by: Actor = THIS_USER
) -> Pruning:
    """Without `delete`, only say what would go. A mass loss is refused without `force`."""
    store = Store(Path(index))
    with sole_writer(store.folder) if delete else nullcontext():
        with store.reading() as db:
            known = {row["path"]: row for row in db.execute("SELECT * FROM files ORDER BY path")}
            held = {
                row[0] for row in db.execute(f"SELECT file FROM appearances WHERE id {AMONG}", listed(held_hits(db)))
            }
        gone = {path: row for path, row in _gone(store, known).items() if row["id"] not in held}
        ids = listed(row["id"] for row in gone.values())
        with store.reading() as db:
            lost = dict(db.execute(f"SELECT id, rejected FROM appearances WHERE file {AMONG}", ids).fetchall())
        queries = {name: case.query() for name, case in Cases(store).all().items()}
        marks = {name: n for name, q in queries.items() if (n := len(lost.keys() & {*q.confirmed, *q.rejected}))}
        mass_loss = _mass_loss(known, gone)
        if delete and mass_loss and not force:
            raise MosError(f"Nothing was pruned: {mass_loss}. Connect the drive, or if that is meant, add --force.")
        if delete and gone:
            store.audit.record(by, "prune", files=len(gone), appearances=len(lost))
            with store.writing() as db:
                db.execute(f"DELETE FROM files WHERE id {AMONG}", ids)
                set_meta(db, erased_at=time.time())
                note_erasure(db)
            wipe(store)
    return Pruning(tuple(gone), sum(not rejected for rejected in lost.values()), marks, mass_loss, delete)


def _gone(store: Store, known: Rows) -> Rows:
    """As the gallery is now. A file that was renamed, or lies in a folder that cannot be listed, is not gone."""
    gallery = Path(store.meta()["gallery"])
    listing = scan(gallery, store.folder)
    unlisted = {path for path, _ in listing.problems}
    _, gone = renamed_and_gone(gallery, listing, known)
    return {
        path: row for path, row in gone.items() if unlisted.isdisjoint([path, *map(str, PurePosixPath(path).parents)])
    }


def _mass_loss(known: Rows, gone: Rows) -> str | None:
    if len(gone) > MASS_SHARE * len(known):
        return f"{len(gone) / len(known):.0%} of the index's files are gone"
    left = {row["camera"] for path, row in known.items() if path not in gone}
    emptied = sorted({row["camera"] for row in gone.values()} - left)
    return f"every file from {', '.join(map(repr, emptied))} is gone" if emptied else None
