"""What was erased from a file. It stays on record, so that no build brings it back."""

import json
import math
import sqlite3
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from index.trail import Place, Trail
from mos_model import boxes

Kind = Literal["expired", "forgotten"]
SAME_IOU, SAME_SHARE = 0.4, 0.5
"""A run of sightings is a forgotten person's if this share of those in their time overlap their path this much."""


class Erasure(NamedTuple):
    """In seconds from the file's start. What expired always starts at 0."""

    kind: Kind
    start_s: float
    end_s: float
    path: Sequence[Sequence[float]] = ()
    """Rows of offset, x1, y1, x2, y2, if only the person there was erased and not the whole scene."""

    def covers(self, offsets: Sequence[float], edges: Sequence[Any]) -> bool:
        """Whether a run of sightings, with these boxes, is erased. It expires when its last one does."""
        if self.kind == "expired":
            return offsets[-1] < self.end_s
        if offsets[-1] < self.start_s or offsets[0] > self.end_s:
            return False
        if not self.path:
            return True
        if not (self.start_s <= offsets[0] <= offsets[-1] <= self.end_s) and (
            offsets[-1] < self.path[0][0] or offsets[0] > self.path[-1][0]
        ):
            return False  # it only ends where the person's begins, or the other way round
        trail = Trail((Place(at, (x1, y1, x2, y2)) for at, x1, y1, x2, y2 in self.path), math.inf)
        overlaps = [
            boxes.iou(np.array([box]), trail.expected_at(at)[None])[0, 0] >= SAME_IOU
            for at, box in zip(offsets, edges, strict=True)
            if self.start_s <= at <= self.end_s
        ]
        return bool(overlaps) and np.mean(overlaps).item() >= SAME_SHARE


WHOLE_FILE = Erasure("forgotten", 0, math.inf)


def read_erasures(stored: str) -> list[Erasure]:
    return [] if stored == "[]" else [Erasure(*entry) for entry in json.loads(stored)]


def stored_erasures(erasures: Iterable[Erasure]) -> str:
    """Each once, and without those that lie within what has expired."""
    erasures = list(erasures)
    until_s = expired_until(erasures)
    forgotten = {json.dumps(e) for e in erasures if e.kind == "forgotten" and e.end_s >= until_s}
    return f"[{', '.join([json.dumps(Erasure('expired', 0, until_s))] * (until_s > 0) + sorted(forgotten))}]"


def expired_until(erasures: Iterable[Erasure]) -> float:
    return max((erasure.end_s for erasure in erasures if erasure.kind == "expired"), default=0)


def erased_file(row: sqlite3.Row) -> Kind | None:
    """`erased_whole`, for a row of `files`."""
    return erased_whole(read_erasures(row["erased"]), row["duration_s"] if row["complete"] else math.inf)


def erased_whole(erasures: Iterable[Erasure], duration_s: float) -> Kind | None:
    """Why nothing of a file is kept, if that is so."""
    return next((e.kind for e in erasures if not e.path and e.start_s <= 0 and e.end_s >= duration_s), None)
