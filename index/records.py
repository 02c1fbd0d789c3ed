"""Reading appearances and sightings out of SQLite, with the site's corrections."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from index.answers import Box, Sighting
from index.site import Site
from index.store import VECTOR_TYPE, Connection, listed
from mos_model.errors import MosError

READ_AT_ONCE = 5_000
DAMAGED = "The index's vectors are damaged. Run `python -m index.manage repair`."


def file_starts(rows: Sequence[sqlite3.Row], site: Site) -> list[float]:
    """The POSIX time at which each row's file starts."""
    instants = site.instants(np.array([row["clock"] for row in rows]), np.array([row["clock_local"] for row in rows]))
    offsets = {camera: site.camera(camera).clock_offset_s for camera in {row["camera"] for row in rows}}
    return [start + offsets[row["camera"]] for start, row in zip(instants.tolist(), rows, strict=True)]


def box_of(row: sqlite3.Row) -> Box:
    return row["x1"], row["y1"], row["x2"], row["y2"]


def appearance_fields(db: Connection, site: Site, ids: Sequence[int]) -> list[dict[str, Any]]:
    """The fields of an `Appearance`, for each of these ids that exists, in their order."""
    rows = db.execute(
        """SELECT a.id, start_s, end_s, offset_s, width, height, x1, y1, x2, y2, still,
                  f.path, recording, camera, clock, clock_local, clock_source, estimated
           FROM json_each(?) j JOIN appearances a ON a.id = j.value JOIN files f ON f.id = file ORDER BY j.key""",
        (json.dumps(list(ids)),),
    ).fetchall()
    names = {camera: site.camera(camera).name for camera in {row["camera"] for row in rows}}
    return [
        {name: row[name] for name in ("path", "width", "height")}
        | {name: row[name] if row["recording"] else None for name in ("offset_s", "start_s", "end_s")}
        | {
            "appearance": row["id"],
            "box": box_of(row),
            "camera": names[row["camera"]],
            "time": site.shown(start + row["offset_s"]),
            "start": site.shown(start + row["start_s"]),
            "end": site.shown(start + row["end_s"]),
            "time_source": row["clock_source"],
            "time_estimated": bool(row["estimated"]),
            "still": bool(row["still"]),
        }
        for row, start in zip(rows, file_starts(rows, site), strict=True)
    ]


def stored_vectors(db: Connection, ids: np.ndarray, dimensions: int) -> np.ndarray:
    """Raw, in the order of the ids."""
    rows = db.execute(
        "SELECT vector FROM json_each(?) j CROSS JOIN appearances a ON a.id = j.value", listed(ids.tolist())
    )
    return vectors_from([row[0] for row in rows], dimensions)


def vectors_from(blobs: list[bytes], dimensions: int) -> np.ndarray:
    if len(joined := b"".join(blobs)) != len(blobs) * dimensions * np.dtype(VECTOR_TYPE).itemsize:
        raise MosError(DAMAGED)
    return np.frombuffer(joined, VECTOR_TYPE).reshape(-1, dimensions).astype(np.float32)


def seen_beside(db: Connection, ids: Sequence[int]) -> list[int]:
    """The appearances that were seen apart from one of these in one scene, and so are other people."""
    given = "(SELECT value FROM json_each(:ids))"
    pairs = f"SELECT b FROM strangers WHERE a IN {given} UNION SELECT a FROM strangers WHERE b IN {given}"
    return [row[0] for row in db.execute(pairs, {"ids": json.dumps(list(ids))})]


def read_sightings(db: Connection, site: Site, appearance: int | None, rejected: bool) -> Iterator[Sighting]:
    cursor = db.execute(
        f"""SELECT s.*, rejected, path, recording, camera, clock, clock_local
            FROM sightings s JOIN appearances a ON a.id = appearance JOIN files f ON f.id = file
            WHERE {"appearance = :id" if appearance is not None else ":rejected OR NOT rejected"}
            ORDER BY appearance, s.offset_s""",
        {"id": appearance, "rejected": rejected},
    )
    while rows := cursor.fetchmany(READ_AT_ONCE):
        for row, start in zip(rows, file_starts(rows, site), strict=True):
            yield Sighting(
                row["path"],
                box_of(row),
                row["confidence"],
                site.camera(row["camera"]).name,
                site.shown(start + row["offset_s"]),
                row["offset_s"] if row["recording"] else None,
                row["appearance"],
                bool(row["rejected"]),
            )
