"""Telling the scenes of a recording that show nothing new, so that the model can skip them."""

import cv2
import numpy as np

from export.passes import default_min_height
from mos_model.resizing import resize

CELLS_PER_PERSON = 6
"""The smallest person looked for is this many cells high. A cell's mean evens out the sensor's noise."""
LEAST_CHANGE = 6
"""Of 255, in any colour."""
SMALL_CHANGE_CELLS, SMALL_CHANGE_WAITS_S = 4, 2.0
"""A change that is fewer cells high, such as a clock in the picture, waits this long to be looked at."""
LONGEST_WAIT_S = 10.0
"""In dim footage, a person may change no cell enough."""


class Repeats:
    """Compares each scene with the last one that was looked at, so that a slow change adds up."""

    def __init__(self, min_height: float | None) -> None:
        self._min_height = min_height
        self._cells, self._shape, self._offset_s = np.empty(0, np.uint8), tuple[int, ...](), 0.0

    def is_repeat(self, scene: np.ndarray, offset_s: float) -> bool:
        """If not, the caller must look at `scene`."""
        height, width = scene.shape[:2]
        cell = max((self._min_height or default_min_height(height, width)) / CELLS_PER_PERSON, 1)
        cells = resize(scene, max(round(width / cell), 1), max(round(height / cell), 1))
        if scene.shape == self._shape and self._may_wait(cells, offset_s):
            return True
        self._cells, self._shape, self._offset_s = cells, scene.shape, offset_s
        return False

    def _may_wait(self, cells: np.ndarray, offset_s: float) -> bool:
        changed = np.array((cv2.absdiff(cells, self._cells) >= LEAST_CHANGE).any(2), np.uint8)
        if not changed.any():
            return offset_s - self._offset_s < LONGEST_WAIT_S
        if offset_s - self._offset_s >= SMALL_CHANGE_WAITS_S:
            return False
        heights = cv2.connectedComponentsWithStats(changed)[2][1:, cv2.CC_STAT_HEIGHT]
        return bool(heights.max() < SMALL_CHANGE_CELLS)
