"""Finding the appearances that cases have marked. A mark names a place in a file, and outlives a new indexing."""

import math
import sqlite3

import numpy as np

from index.answers import Verdict
from index.records import box_of
from index.store import VECTOR_TYPE, Connection, get_meta
from index.trail import Place, Trail
from mos_model import boxes

NEAR_S, SAME_IOU, SAME_LOOK = 0.5, 0.5, 0.6
"""How close an appearance must be to a mark, in time, place and look, after the mark's file was indexed again."""


def reach_of(db: Connection) -> float:
    """For how many seconds before their first sighting, or after their last, a person may have been in view."""
    return max(NEAR_S, 1 / get_meta(db)["fps"])


def verdicts(db: Connection, case: int) -> tuple[dict[int, Verdict | None], list[sqlite3.Row]]:
    """The latest verdict on each appearance, and the confirmed marks where the index no longer has the person."""
    reach_s, found, lost = reach_of(db), {}, {}
    for mark in db.execute("SELECT * FROM marks WHERE owner = ? ORDER BY id", (case,)).fetchall():
        if appearance := marked_appearance(db, mark, reach_s):
            found[appearance] = mark["verdict"]
        else:
            lost[mark["file"], mark["offset_s"], box_of(mark)] = mark
    return found, [mark for mark in lost.values() if mark["verdict"] == "confirmed"]


def confirmed_in(db: Connection, case: int) -> set[int]:
    return {appearance for appearance, verdict in verdicts(db, case)[0].items() if verdict == "confirmed"}


def marked_appearance(db: Connection, mark: sqlite3.Row, reach_s: float) -> int | None:
    offset_s = mark["offset_s"]
    near = db.execute(
        "SELECT * FROM appearances WHERE file = ? AND start_s <= ? AND end_s >= ? AND NOT rejected",
        (mark["file"], offset_s + reach_s, offset_s - reach_s),
    ).fetchall()
    if not (near and mark["vector"]):  # a switch of models has shelved it
        return None
    for row in near:
        if all(row[column] == mark[column] for column in ("offset_s", "x1", "y1", "x2", "y2", "vector")):
            return row["id"]
    expected = [_trail_around(db, row["id"], offset_s).expected_at(offset_s) for row in near]
    overlap = boxes.iou(np.array([box_of(mark)]), np.array(expected))[0]
    marked, *vectors = (np.frombuffer(row["vector"], VECTOR_TYPE).astype(np.float32) for row in (mark, *near))
    likeness = np.stack(vectors) @ marked
    fits = (overlap >= SAME_IOU) & (likeness >= SAME_LOOK)
    return near[np.where(fits, overlap + likeness, 0).argmax()]["id"] if fits.any() else None


def _trail_around(db: Connection, appearance: int, offset_s: float) -> Trail:
    """Of the two sightings on either side of this offset."""
    rows = db.execute(
        """SELECT * FROM (SELECT * FROM sightings WHERE appearance = :id AND offset_s < :at ORDER BY 2 DESC LIMIT 2)
           UNION ALL
           SELECT * FROM (SELECT * FROM sightings WHERE appearance = :id AND offset_s >= :at ORDER BY 2 LIMIT 2)
           ORDER BY offset_s""",
        {"id": appearance, "at": offset_s},
    )
    return Trail((Place(row["offset_s"], box_of(row)) for row in rows), math.inf)
