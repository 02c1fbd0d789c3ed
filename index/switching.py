"""Moving an index to another model, by embedding its stored crops again.

The new vectors gather in a table of their own, which no search reads and from which an erasure cascades. One
transaction then puts them in place together with the model's fingerprint, so vectors of two models never mix.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from export.bundle import GPU_BATCH, Bundle
from export.cache import bundle_folder
from export.manifest import GRAPHS
from index.actors import THIS_USER, Actor
from index.crops import crop_pixels
from index.marks import marked_appearance, reach_of
from index.models import copy_bundle, copy_folder, kept_copy, remove_other_copies
from index.opening import sole_writer
from index.packing import pack
from index.rows import stored_vector
from index.store import DEFAULT_INDEX, Connection, Store, announce, get_meta, set_meta
from mos_model.command import Device
from mos_model.errors import MosError

NEXT_VECTORS = """CREATE TABLE next_vectors (
    appearance INTEGER PRIMARY KEY REFERENCES appearances ON DELETE CASCADE,
    vector BLOB NOT NULL,
    rejected INTEGER NOT NULL
)"""
SHELVED_MARKS = """CREATE TABLE IF NOT EXISTS shelved_marks (
    mark INTEGER PRIMARY KEY REFERENCES marks ON DELETE CASCADE,
    fingerprint TEXT NOT NULL,
    vector BLOB NOT NULL
)"""
WAITING = "appearances WHERE id > ? AND id NOT IN (SELECT appearance FROM next_vectors)"


@dataclass(frozen=True)
class Switch:
    """Both models are named by their fingerprints. They are equal if the index had that model already."""

    fingerprint: str
    former: str
    embedded: int = 0
    accepted: int = 0
    rejected: int = 0
    """Appearances: all of them, and those that the new model judges otherwise than the former."""


def switch_model(
    index: str | Path = DEFAULT_INDEX,
    model: str | Path | None = None,
    *,
    back: bool = False,
    device: Device = "auto",
    by: Actor = THIS_USER,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> Switch:
    """Move to `model`, or `back` to the one before the last switch. A call that was stopped carries on when repeated.

    `on_progress` gets the appearances done and their total. Naming the index's present model gives up a stopped switch.
    """
    if back == (model is not None):
        raise MosError("Name the model to switch to with --model, or go back to the former one with --back.")
    store = Store(Path(index))
    with sole_writer(store.folder):
        meta = store.meta()
        source = _former_bundle(store) if model is None else bundle_folder(Path(model))
        bundle = Bundle.open(source, device)
        fingerprint = bundle.manifest.fingerprint
        if fingerprint == meta["fingerprint"]:
            _aim_at(store, None)
            done = Switch(fingerprint, fingerprint)
        else:
            for graph in GRAPHS:
                bundle.runner(graph)  # refuses a device that is not there, and a model that no build could use
            if not back:
                copy_bundle(source, copy_folder(store.folder, meta, fingerprint))
            _aim_at(store, fingerprint)
            _embed_waiting(store, bundle, meta["crops"], on_progress)
            with store.writing() as db:
                done = _put_in_place(db, fingerprint)
                store.audit.record(by, "switch", **vars(done))
            store.empty_log()
            pack(store)
        remove_other_copies(store.folder, store.meta())
    return done


def _former_bundle(store: Store) -> Path:
    meta = store.meta()
    if "former_model" not in meta:
        raise MosError(f"The index {store.folder} has never had another model. Name one with --model.")
    if not (folder := kept_copy(store.folder, meta, "former_model")):
        raise MosError(f"The index {store.folder} has lost its former model. Name that model with --model.")
    return folder


def _aim_at(store: Store, fingerprint: str | None) -> None:
    """What a stopped switch has embedded is kept only if it was for the same model."""
    with store.writing() as db:
        if get_meta(db).get("next_model") != fingerprint:
            db.execute("DROP TABLE IF EXISTS next_vectors")
            if fingerprint is not None:
                db.execute(NEXT_VECTORS)
            set_meta(db, next_model=fingerprint)


def _embed_waiting(store: Store, bundle: Bundle, never_rejected: bool, on_progress: Callable[[int, int], None]) -> None:
    with store.reading() as db:
        total, done = (db.execute(f"SELECT count(*) FROM {t}").fetchone()[0] for t in ("appearances", "next_vectors"))
    last = 0
    while True:
        on_progress(done, total)
        with store.reading() as db:
            crops = db.execute(
                f"""SELECT id, path, jpeg FROM (SELECT id, file FROM {WAITING} ORDER BY id LIMIT ?)
                    JOIN (SELECT id AS file, path FROM files) USING (file)
                    LEFT JOIN crops ON appearance = id ORDER BY id, rank""",
                (last, GPU_BATCH),
            ).fetchall()
        if not crops:
            return
        vectors, margins = bundle.embed([_pixels(crop["jpeg"], crop["path"]) for crop in crops])
        if not np.isfinite(vectors).all():
            raise MosError("The model gives vectors that are not numbers, so the index keeps its own. Train it again.")
        ids, firsts = np.unique([crop["id"] for crop in crops], return_index=True)
        rejected = (np.maximum.reduceat(margins, firsts) < 0) & (not never_rejected)
        stored = [stored_vector(list(own)) for own in np.split(vectors, firsts[1:])]
        rows = zip(stored, rejected.tolist(), ids.tolist(), strict=True)
        with store.writing() as db:  # without those that were erased meanwhile
            db.executemany("INSERT INTO next_vectors SELECT id, ?, ? FROM appearances WHERE id = ?", rows)
        done, last = done + len(ids), int(ids[-1])


def _pixels(jpeg: bytes, path: str) -> np.ndarray:
    try:
        return crop_pixels(jpeg)
    except MosError:
        raise MosError(
            f"A stored crop of {path} is lost or damaged. Run `repair` and build, or `forget` that file; then switch."
        ) from None


def _put_in_place(db: Connection, fingerprint: str) -> Switch:
    meta = get_meta(db)
    _carry_marks(db, meta["fingerprint"], fingerprint)
    counts = db.execute(
        """SELECT count(*), total(a.rejected > n.rejected), total(a.rejected < n.rejected)
           FROM appearances a JOIN next_vectors n ON appearance = id"""
    ).fetchone()
    db.execute(
        "UPDATE appearances SET vector = n.vector, rejected = n.rejected FROM next_vectors n WHERE appearance = id"
    )
    db.execute("DROP TABLE next_vectors")
    first = meta.get("first_model", meta["fingerprint"])
    set_meta(db, fingerprint=fingerprint, former_model=meta["fingerprint"], first_model=first, next_model=None)
    announce(db, rewritten=True)
    return Switch(fingerprint, meta["fingerprint"], *map(int, counts))


def _carry_marks(db: Connection, former: str, fingerprint: str) -> None:
    """A mark takes its appearance's new vector, and keeps that appearance from being rejected.

    A mark with no appearance has no crop to embed. Its vector is shelved until the index has that model again.
    """
    db.execute(SHELVED_MARKS)
    reach_s = reach_of(db)
    for mark in db.execute("SELECT * FROM marks").fetchall():
        if appearance := marked_appearance(db, mark, reach_s):
            accept = "UPDATE next_vectors SET rejected = 0 WHERE appearance = ? RETURNING vector"
            ((vector,),) = db.execute(accept, (appearance,))
        elif mark["vector"]:
            db.execute("INSERT INTO shelved_marks VALUES (?, ?, ?)", (mark["id"], former, mark["vector"]))
            vector = b""
        else:
            unshelve = "DELETE FROM shelved_marks WHERE mark = ? AND fingerprint = ? RETURNING vector"
            vector = b"".join(row[0] for row in db.execute(unshelve, (mark["id"], fingerprint)))
        db.execute("UPDATE marks SET vector = ? WHERE id = ?", (vector, mark["id"]))
