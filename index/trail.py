"""Where an appearance's person is in the frames between their sightings."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from index.answers import Box, Sighting

NEAR_S = 0.1
"""A sighting's box also serves the frames this close to it."""


class Place(NamedTuple):
    offset_s: float
    box: Box


class Trail:
    """Sightings more than `longest_gap_s` apart are not joined: between them the person's place is unknown."""

    def __init__(self, sightings: Iterable[Sighting | Place], longest_gap_s: float) -> None:
        rows = np.array([(seen.offset_s, *seen.box) for seen in sightings], float).reshape(-1, 5)
        self._offsets, self._boxes = rows[:, 0], rows[:, 1:]
        self._longest_gap_s = longest_gap_s

    def box_at(self, offset_s: float) -> np.ndarray | None:
        offsets, later = self._offsets, int(np.searchsorted(self._offsets, offset_s))
        if 0 < later < len(offsets) and offsets[later] - offsets[later - 1] <= self._longest_gap_s:
            return self.expected_at(offset_s)
        away = np.abs(offsets - offset_s)
        return self._boxes[away.argmin()] if (away < NEAR_S).any() else None

    def expected_at(self, offset_s: float) -> np.ndarray:
        """A guess for any time: across every gap, and past either end at the pace that the person had there."""
        offsets = self._offsets
        if len(offsets) == 1:
            return self._boxes[0]
        later = int(np.searchsorted(offsets, offset_s).clip(1, len(offsets) - 1))
        share = (offset_s - offsets[later - 1]) / (offsets[later] - offsets[later - 1])
        return (1 - share) * self._boxes[later - 1] + share * self._boxes[later]
