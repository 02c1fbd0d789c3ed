"""What a search looked at, and what it could not: an empty result says nothing without this."""

import json
import sqlite3
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import numpy as np

from index.records import file_starts
from index.scope import Scope
from index.site import Site

JOINED_S = 2.0
"""Recordings this close together are one stretch."""
OVERRUN_S = 60
"""A recording that runs no further than this past midnight does not start a new last day."""
GAPS_LISTED = 5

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
    troubles: tuple[Trouble, ...]


@dataclass(frozen=True)
class Coverage:
    cameras: tuple[CameraCoverage, ...]
    unlisted: tuple[Trouble, ...]
    """Parts of the gallery that could not even be listed."""


class Files:
    """The files' times and states, held ready so that coverage costs a search next to nothing."""

    def __init__(self, rows: list[sqlite3.Row], problems: list[list[str]], site: Site) -> None:
        self.site = site
        self.unlisted = tuple(Trouble(path, "unreadable", cause) for path, cause in problems)
        spans: dict[str, list[tuple[float, ...]]] = defaultdict(list)
        self._troubles: dict[str, list[tuple[Trouble, float, float]]] = defaultdict(list)
        for row, start in zip(rows, file_starts(rows, site), strict=True):
            facts = row["recording"], row["min_height"] or 0, row["clock_source"] == "modified"
            spans[row["camera"]] += [(start + a, start + b, *facts) for a, b in _searched(row)]
            if trouble := _trouble(row):
                self._troubles[row["camera"]].append((trouble, *_bounds(row, start)))
        self._spans = {camera: np.array(sorted(found), float).reshape(-1, 5) for camera, found in spans.items()}
        self.cameras = frozenset(self._spans)
        ends = [np.maximum(found[:, 0], found[:, 1] - OVERRUN_S).max() for found in self._spans.values() if len(found)]
        self.last_day = site.shown(max(ends)).date() if ends else None

    def coverage(self, scope: Scope) -> Coverage:
        by_name = defaultdict(list)
        for found in scope.cameras:
            by_name[self.site.camera(found).name].append(found)
        return Coverage(tuple(self._of(name, by_name[name], scope) for name in sorted(by_name)), self.unlisted)

    def _of(self, name: str, found: list[str], scope: Scope) -> CameraCoverage:
        rows = np.concatenate([self._spans[camera] for camera in found])
        rows = rows[(rows[:, 1] >= scope.after) & (rows[:, 0] <= scope.before)]
        times, is_recording = rows[:, :2].clip(scope.after, scope.before), rows[:, 2] > 0
        recorded = _joined(times[is_recording & (times[:, 1] > times[:, 0])])
        between = np.concatenate([[scope.after], recorded.ravel(), [scope.before]]).reshape(-1, 2)
        between = between[np.isfinite(between).all(1)]
        troubles = [entry for camera in found for entry in self._troubles[camera]]
        return CameraCoverage(
            camera=name,
            recorded=self._shown(recorded),
            unsearched=self._shown(between[between[:, 1] - between[:, 0] > JOINED_S]),
            minutes=float(np.diff(recorded).sum()) / 60,
            pictures=int((~is_recording).sum()),
            first=self.site.shown(times.min()) if len(times) else None,
            last=self.site.shown(times.max()) if len(times) else None,
            min_height=float(rows[:, 3].max(initial=0)) or None,
            times_guessed=bool(rows[:, 4].any()),
            ignored_regions=sum(len(self.site.camera(camera).ignore) for camera in found),
            troubles=tuple(trouble for trouble, start, end in troubles if end >= scope.after and start <= scope.before),
        )

    def _shown(self, spans: np.ndarray) -> tuple[Span, ...]:
        return tuple((self.site.shown(start), self.site.shown(end)) for start, end in spans.tolist())


def _searched(row: sqlite3.Row) -> list[tuple[float, float]]:
    """In seconds from the file's start."""
    if not row["recording"]:
        return [(0, 0)] if row["sha256"] else []
    edges = [0, *(edge for gap in json.loads(row["gaps"]) for edge in gap), row["searched_s"]]
    return [(a, b) for a, b in zip(edges[::2], edges[1::2], strict=True) if b > a]


def _trouble(row: sqlite3.Row) -> Trouble | None:
    if row["missing"]:
        return Trouble(row["path"], "missing", "it is no longer in the gallery")
    if row["problem"]:
        return Trouble(row["path"], "unreadable", row["problem"])
    if row["waiting"]:
        return Trouble(row["path"], "waiting", "it is not yet indexed to its end")
    if row["gaps"] != "[]" and (cause := damage(json.loads(row["gaps"]))):
        return Trouble(row["path"], "damaged", cause)
    return None


def damage(gaps: list[tuple[float, float]]) -> str | None:
    """A recording's gaps in words, if it has any."""
    if not gaps:
        return None
    listed = ", ".join(f"{start:.1f} to {end:.1f} s" for start, end in gaps[:GAPS_LISTED])
    more = f", and {len(gaps) - GAPS_LISTED} more" if len(gaps) > GAPS_LISTED else ""
    return f"it is damaged or blank from {listed}{more}"


def _bounds(row: sqlite3.Row, start: float) -> tuple[float, float]:
    """When a troubled file may have been recorded. Of one that was never read to its end, only a name can tell."""
    if row["complete"] and not (row["waiting"] or row["problem"]):
        return start, start + max([row["duration_s"], *(end for _, end in json.loads(row["gaps"]))])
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
