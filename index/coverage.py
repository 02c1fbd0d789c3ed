"""What a search looked at, and what it could not: an empty result says nothing without this."""

import sqlite3
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import numpy as np

from index.erasures import Erasure, erased_file, read_erasures
from index.gaps import damage, read_gaps
from index.records import file_starts
from index.retention import file_ages
from index.scope import Scope
from index.site import Site

JOINED_S = 2.0
"""Recordings this close together are one stretch."""
OVERRUN_S = 60
"""A recording that runs no further than this past midnight does not start a new last day."""
COLUMNS = START, END, RECORDING, HEIGHT, GUESSED, FILE, LAG, STATE = range(8)
"""Of a span. `LAG` is how much later than its time its age starts to count."""
SEARCHED, ERASED = 0, {"expired": 1, "forgotten": 2}

Span = tuple[datetime, datetime]


@dataclass(frozen=True)
class Trouble:
    """A file that was not searched, or not all of it. The people of a missing file still are, but cannot be played."""

    path: str
    state: Literal["waiting", "unreadable", "damaged", "missing"]
    cause: str


@dataclass(frozen=True)
class CameraCoverage:
    camera: str
    recorded: tuple[Span, ...]
    """The stretches of recordings that were searched."""
    unsearched: tuple[Span, ...]
    """Between those, and out to the ends of the period that was asked for."""
    minutes: float
    pictures: int
    first: datetime | None
    last: datetime | None
    min_height: float | None
    """In pixels: all of it was searched for people of this height or more."""
    times_guessed: bool
    ignored_regions: int
    expired: int
    forgotten: int
    """Both count files of which all or a part is erased."""
    troubles: tuple[Trouble, ...]


@dataclass(frozen=True)
class Coverage:
    cameras: tuple[CameraCoverage, ...]
    unlisted: tuple[Trouble, ...]
    """Parts of the gallery that could not even be listed."""
    extent: float
    """A figure that grows when footage is added, whatever the filters and whatever expires meanwhile."""


class Files:
    """The files' times and states, held ready so that coverage costs a search next to nothing."""

    def __init__(self, site: Site) -> None:
        self.site = site
        self._camera_of: dict[int, str] = {}
        self._spans: dict[str, np.ndarray] = defaultdict(lambda: np.zeros((0, len(COLUMNS))))
        """By camera."""
        self._extents: dict[int, float] = {}
        self._troubles: dict[str, dict[int, tuple[Trouble, float, float]]] = defaultdict(dict)

    def __len__(self) -> int:
        return len(self._camera_of)

    def take_in(self, rows: list[sqlite3.Row], problems: list[list[str]]) -> None:
        """The files that are new or have changed, and all the parts of the gallery that could not be listed."""
        self.unlisted = tuple(Trouble(path, "unreadable", cause) for path, cause in problems)
        self._forget([row["id"] for row in rows if row["id"] in self._camera_of])
        spans: dict[str, list[tuple[float, ...]]] = defaultdict(list)
        for row, start, age in zip(rows, file_starts(rows, self.site), file_ages(rows, self.site), strict=True):
            file, camera = row["id"], row["camera"]
            self._camera_of[file] = camera
            facts = row["recording"], row["min_height"] or 0, row["clock_source"] == "modified", file, age - start
            erasures = read_erasures(row["erased"])
            spans[camera] += [(start + a, start + b, *facts, SEARCHED) for a, b in _searched(row, erasures)]
            spans[camera] += [(start + a, start + b, *facts, state) for a, b, state in _erased(row, erasures)]
            self._extents[file] = row["searched_s"] if row["recording"] else bool(row["sha256"])
            if trouble := _trouble(row):
                self._troubles[camera][file] = trouble, *_bounds(row, start)
        for camera, new in spans.items():
            self._spans[camera] = np.concatenate([self._spans[camera], np.reshape(new, (-1, len(COLUMNS)))])
        self.cameras = frozenset(self._camera_of.values())
        self._extent = sum(self._extents.values())
        ends = [
            np.maximum(found[:, START], found[:, END] - OVERRUN_S).max() for found in self._spans.values() if len(found)
        ]
        self.last_day = self.site.shown(max(ends)).date() if ends else None

    def _forget(self, files: list[int]) -> None:
        for file in files:
            self._troubles[self._camera_of[file]].pop(file, None)
        for camera in {self._camera_of[file] for file in files}:
            self._spans[camera] = self._spans[camera][~np.isin(self._spans[camera][:, FILE], files)]

    def coverage(self, scope: Scope) -> Coverage:
        by_name = defaultdict(list)
        for found in scope.cameras:
            by_name[self.site.camera(found).name].append(found)
        return Coverage(
            tuple(self._of(name, by_name[name], scope) for name in sorted(by_name)), self.unlisted, self._extent
        )

    def _of(self, name: str, found: list[str], scope: Scope) -> CameraCoverage:
        rows = np.concatenate([self._spans[camera] for camera in found])
        touching = rows[(rows[:, END] >= scope.after) & (rows[:, START] <= scope.before)]
        overdue = (touching[:, STATE] == SEARCHED) & (
            touching[:, START].clip(scope.after) + touching[:, LAG] < scope.cutoff
        )
        rows = touching[
            (touching[:, STATE] == SEARCHED)
            & (touching[:, END].clip(max=scope.before) + touching[:, LAG] >= scope.cutoff)
        ]
        rows[:, START] = np.maximum(rows[:, START], scope.cutoff - rows[:, LAG])
        times, is_recording = rows[:, [START, END]].clip(scope.after, scope.before), rows[:, RECORDING] > 0
        recorded = _joined(times[is_recording & (times[:, 1] > times[:, 0])])
        between = np.concatenate([[scope.after], recorded.ravel(), [scope.before]]).reshape(-1, 2)
        between = between[np.isfinite(between).all(1)]
        troubles = [entry for camera in found for entry in self._troubles[camera].values()]
        return CameraCoverage(
            camera=name,
            recorded=self._shown(recorded),
            unsearched=self._shown(between[between[:, 1] - between[:, 0] > JOINED_S]),
            minutes=float(np.diff(recorded).sum()) / 60,
            pictures=int((~is_recording).sum()),
            first=self.site.shown(times.min()) if len(times) else None,
            last=self.site.shown(times.max()) if len(times) else None,
            min_height=float(rows[:, HEIGHT].max(initial=0)) or None,
            times_guessed=bool(rows[:, GUESSED].any()),
            ignored_regions=sum(len(self.site.camera(camera).ignore) for camera in found),
            expired=len(np.unique(touching[overdue | (touching[:, STATE] == ERASED["expired"]), FILE])),
            forgotten=len(np.unique(touching[touching[:, STATE] == ERASED["forgotten"], FILE])),
            troubles=tuple(trouble for trouble, start, end in troubles if end >= scope.after and start <= scope.before),
        )

    def _shown(self, spans: np.ndarray) -> tuple[Span, ...]:
        return tuple((self.site.shown(start), self.site.shown(end)) for start, end in spans.tolist())


def _searched(row: sqlite3.Row, erasures: list[Erasure]) -> list[tuple[float, float]]:
    """In seconds from the file's start."""
    if not row["recording"]:
        return [(0, 0)] if row["sha256"] and not erased_file(row) else []
    spans, start_s = [], 0.0
    gaps = [gap[:2] for gap in read_gaps(row["gaps"])] + [(e.start_s, e.end_s) for e in erasures if not e.path]
    for from_s, to_s in sorted(gaps):
        spans.append((start_s, min(from_s, row["searched_s"])))
        start_s = max(start_s, to_s)
    return [(a, b) for a, b in [*spans, (start_s, row["searched_s"])] if b > a]


def _erased(row: sqlite3.Row, erasures: list[Erasure]) -> list[tuple[float, float, int]]:
    """What has expired and has left the gallery too is no longer worth a mention."""
    return [
        (erasure.start_s, min(erasure.end_s, max(row["duration_s"], erasure.start_s)), ERASED[erasure.kind])
        for erasure in erasures
        if not (row["missing"] and erasure.kind == "expired")
    ]


def _trouble(row: sqlite3.Row) -> Trouble | None:
    if erased_file(row):
        return None
    if row["missing"]:
        return Trouble(row["path"], "missing", "it is no longer in the gallery")
    if row["problem"]:
        return Trouble(row["path"], "unreadable", row["problem"])
    if row["waiting"]:
        return Trouble(row["path"], "waiting", "it is not yet indexed to its end")
    if cause := damage(read_gaps(row["gaps"])):
        return Trouble(row["path"], "damaged", cause)
    return None


def _bounds(row: sqlite3.Row, start: float) -> tuple[float, float]:
    """When a troubled file may have been recorded. Of one that was never read to its end, only a name can tell."""
    if row["complete"] and not (row["waiting"] or row["problem"]):
        return start, start + max([row["duration_s"], *(gap.end_s for gap in read_gaps(row["gaps"]))])
    if row["clock_source"] == "modified":
        return -np.inf, np.inf
    return start, np.inf if row["recording"] else start


def _joined(spans: np.ndarray) -> np.ndarray:
    if not len(spans):
        return spans
    spans = spans[spans[:, 0].argsort()]
    ends = np.maximum.accumulate(spans[:, 1])
    breaks = spans[1:, 0] > ends[:-1] + JOINED_S
    return np.column_stack([spans[np.r_[True, breaks], 0], ends[np.r_[breaks, True]]])
