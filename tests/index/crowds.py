"""Indexes of made-up vectors, with more people than the toy model can tell apart."""

from dataclasses import replace

import numpy as np

from export.manifest import Manifest
from index import Index, Query
from index.models import BUNDLE_NAME, copy_bundle
from index.store import VECTOR_TYPE, Store, add_file, announce
from mos_model.strangers import StrangerTail

DIMENSIONS = 128
STRANGERS = StrangerTail(start=0.146, spread=0.038)
"""Of random unit vectors."""
NOON = 1_727_784_000


def units(vectors):
    return (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)).astype(np.float32)


def looks(rng, count):
    return units(rng.normal(size=(count, DIMENSIONS)))


def seen(rng, people, camera=0, noise=0.6):
    """One vector of each, with what a camera adds."""
    return units(people + camera + noise * looks(rng, len(people)))


class Crowd:
    """Each file is ten minutes after the last, with an appearance every second."""

    def __init__(self, folder, toy_model):
        folder.mkdir()
        copy_bundle(toy_model, folder / BUNDLE_NAME)
        replace(Manifest.read(toy_model), dimensions=DIMENSIONS, strangers=STRANGERS).write(folder / BUNDLE_NAME)
        self.folder, self.files = folder, 0
        self.store = Store.create(folder, gallery=str(folder), fingerprint="toy", crops=False, fps=1, min_height=None)

    def add(self, camera, vectors):
        """Returns the new ids."""
        where = {"path": f"{self.files}.mp4", "camera": camera, "clock": NOON + 600 * self.files, "clock_local": 0}
        state = {"recording": 1, "complete": 1, "waiting": 0, "duration_s": 599, "searched_s": 599, "size": 0}
        self.files += 1
        with self.store.writing() as db:
            file = add_file(
                db, **where, **state, mtime_ns=0, sha256=where["path"], clock_source="name", first_seen=2 * NOON
            )
            insert = "INSERT INTO appearances VALUES (NULL, ?1, ?2, ?2, ?2, 9, 9, 0, 0, 4, 8, 0, 0, 1, 1, 0, 0, ?3)"
            rows = [(file, n, vector.astype(VECTOR_TYPE).tobytes()) for n, vector in enumerate(vectors)]
            ids = [db.execute(insert, row).lastrowid for row in rows]
            announce(db, rewritten=False)
        return ids

    def open(self):
        """Its queries are made by `asked`."""
        index = Index(self.folder, device="cpu")
        index._vector_of = lambda _, crop: np.frombuffer(crop, np.float32)
        return index


def asked(vector, **marks):
    return Query((vector.astype(np.float32).tobytes(),), **marks)
