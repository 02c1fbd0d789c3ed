"""Verifying an index: its database, its rows, its model and its settings. The gallery is not read."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from export.manifest import GRAPHS, Manifest
from index.media.pictures import MediaError, read_picture
from index.opening import model_folder
from index.printing import counted
from index.segments import broken_segments
from index.site import Site
from index.store import DEFAULT_INDEX, VECTOR_TYPE, Connection, Store
from mos_model.errors import MosError

LENGTH_TOLERANCE = 0.01


@dataclass(frozen=True)
class Finding:
    part: Literal["database", "rows", "vectors", "model", "settings"]
    problem: str
    """One line that says what to do."""


def verify_index(index: str | Path = DEFAULT_INDEX) -> list[Finding]:
    """What is wrong; nothing, if the index is sound. It changes nothing, and may run during a build."""
    store, findings = Store(Path(index)), []
    if fault := database_fault(store):
        return [Finding("database", f"The database is damaged ({fault}). Run `repair`, or restore a backup.")]
    if (manifest := own_manifest(store)) is None:
        findings.append(Finding("model", "The index's copy of its model is missing or damaged. Run `repair`."))
    with store.reading() as db:
        if orphans := db.execute("PRAGMA foreign_key_check").fetchall():
            findings.append(Finding("rows", f"Left over: {counted(len(orphans), 'row')}. Run `repair`."))
        findings += [
            Finding("rows", f"Crops or sightings of {path} are lost or damaged. Run `repair`, and then build.")
            for path in broken_files(db).values()
        ]
        if manifest and (broken := broken_vectors(db, manifest.dimensions)):
            findings.append(Finding("vectors", f"Damaged: {counted(len(broken), 'vector')}. Run `repair`."))
        if broken := broken_segments(db):
            findings.append(Finding("vectors", f"Damaged: {counted(len(broken), 'segment')}. Run `repair`."))
        cameras = [row[0] for row in db.execute("SELECT DISTINCT camera FROM files")]
    try:
        return findings + [Finding("settings", line) for line in Site.load(store.folder).unused(cameras)]
    except MosError as error:
        return [*findings, Finding("settings", str(error))]


def database_fault(store: Store) -> str | None:
    try:
        with store.reading() as db:
            verdict = db.execute("PRAGMA integrity_check(1)").fetchone()[0]
    except MosError as error:
        return str(error.__cause__)
    return None if verdict == "ok" else verdict.splitlines()[-1]


def own_manifest(store: Store) -> Manifest | None:
    """None unless the index's copy of its model is whole."""
    try:
        manifest = Manifest.read(folder := model_folder(store, None))
        for graph in GRAPHS:
            manifest.checked_path(folder, graph)
    except MosError:
        return None
    return manifest


def broken_files(db: Connection) -> dict[int, str]:
    """By id, the paths of the files that have an appearance with no sighting, no crop, or a crop that is damaged."""
    rows = db.execute(
        """SELECT file, path, EXISTS (SELECT 1 FROM sightings WHERE appearance = a.id) AS sighted, jpeg
           FROM appearances a JOIN files f ON f.id = file LEFT JOIN crops c ON c.appearance = a.id"""
    )
    return {row["file"]: row["path"] for row in rows if not (row["sighted"] and is_picture(row["jpeg"]))}


def broken_vectors(db: Connection, dimensions: int) -> list[int]:
    """The appearances whose vector is not of the model's size and of unit length."""
    size = dimensions * np.dtype(VECTOR_TYPE).itemsize
    rows = db.execute("SELECT id, vector FROM appearances")
    return [number for number, vector in rows if len(vector) != size or not _is_unit(vector)]


def is_picture(jpeg: bytes | None) -> bool:
    try:
        read_picture(jpeg or b"")
    except MediaError:
        return False
    return True


def _is_unit(vector: bytes) -> bool:
    return bool(abs(np.linalg.norm(np.frombuffer(vector, VECTOR_TYPE).astype(float)) - 1) < LENGTH_TOLERANCE)
