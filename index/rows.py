"""Writing what was found in a file."""

from datetime import datetime
from typing import Any

import numpy as np

from index.crops import unit
from index.erasures import expired_until, read_erasures
from index.gallery import GalleryFile
from index.linking import Linker
from index.origin import camera_of, clock_of
from index.store import VECTOR_TYPE, Connection, announce, update_file
from index.tracks import Track


def origin_columns(file: GalleryFile, recorded: datetime | None, duration_s: float) -> dict[str, Any]:
    clock = clock_of(file.path, recorded, file.mtime_ns / 1e9, duration_s)
    return {
        "camera": camera_of(file.path),
        "clock": clock.seconds,
        "clock_local": clock.local,
        "clock_source": clock.source,
        "recorded": recorded and recorded.isoformat(),
        "duration_s": duration_s,
    }


def write_rows(
    db: Connection, file: int, linked: Linker, from_s: float, columns: dict[str, Any], *, same_footage: bool = False
) -> int:
    """Replace a file's appearances from `from_s` on, and update its columns. Returns how many were accepted.

    With `same_footage`, an appearance takes the id of the replaced one that had the same first sighting, and those in
    the expired part, which a hold may keep, are not replaced. No track is written that `columns["erased"]` covers.
    """
    erasures = read_erasures(columns["erased"])
    replaced = "file = ? AND start_s >= ? AND end_s >= ?"
    stretch = file, from_s - 1e-6, expired_until(erasures) if same_footage else 0
    firsts = f"""SELECT id, start_s, s.x1, s.y1, s.x2, s.y2
                 FROM appearances JOIN sightings s ON appearance = id AND s.offset_s = start_s WHERE {replaced}"""
    ids = {tuple(first): number for number, *first in db.execute(firsts, stretch)} if same_footage else {}
    dropped = db.execute(f"DELETE FROM appearances WHERE {replaced}", stretch).rowcount
    clock = db.execute("SELECT clock FROM files WHERE id = ?", (file,)).fetchone()[0]
    update_file(db, file, **columns)
    announce(db, rewritten=dropped > 0 or (from_s > 0 and columns["clock"] != clock))
    written = [
        (None, False)
        if any(erasure.covers(track.offsets, track.boxes) for erasure in erasures)
        else _write_track(db, file, track, ids.pop((track.offsets[0], *_edges(track.boxes[0])), None))
        for track in linked.tracks
    ]
    pairs = [(written[a][0], written[b][0]) for a, b in linked.strangers if written[a][1] and written[b][1]]
    db.executemany("INSERT INTO strangers VALUES (?, ?)", pairs)
    return sum(accepted for _, accepted in written)


def _write_track(db: Connection, file: int, track: Track, number: int | None) -> tuple[int | None, bool]:
    """The appearance's id, `number` or a new one, and whether the detection mixture accepts any of its crops."""
    shots = track.shots()
    accepted = bool(max(shot.margin for shot in shots) >= 0)
    vector = stored_vector([shot.vector for shot in shots])
    best = shots[0].offset_s, track.width, track.height, *_edges(shots[0].box)
    row = file, track.offsets[0], track.offsets[-1], *best, *track.reach().tolist(), track.still(), not accepted
    values = ", ".join("?" * (len(row) + 1))
    appearance = db.execute(f"INSERT INTO appearances VALUES (?, {values})", (number, *row, vector)).lastrowid
    seen = zip(track.offsets, track.boxes, track.confidences, strict=True)
    db.executemany(
        "INSERT INTO sightings VALUES (?, ?, ?, ?, ?, ?, ?)",
        [(appearance, offset_s, *_edges(box), round(confidence, 4)) for offset_s, box, confidence in seen],
    )
    db.executemany(
        "INSERT INTO crops VALUES (?, ?, ?, ?)",
        [(appearance, rank, shot.offset_s, shot.crop) for rank, shot in enumerate(shots)],
    )
    return appearance, accepted


def stored_vector(of_crops: list[np.ndarray]) -> bytes:
    return unit(np.sum(of_crops, axis=0)).astype(VECTOR_TYPE).tobytes()


def _edges(box: np.ndarray) -> list[float]:
    return [round(edge, 1) for edge in box.tolist()]
