"""Showing one person in a scene: with a line around them, or with all else covered."""

import cv2
import numpy as np

from index.answers import Appearance, Box
from mos_model import boxes

COVER = (88, 100, 120)
LINE, LINE_EDGE = (255, 214, 0), (0, 0, 0)
LINES_PER_SIDE = 320  # the scene's longer side, in widths of the line


def reduced_size(found: Appearance, longest_side: int) -> tuple[int, int]:
    """The width and height at which to show its scenes: never larger than they are, and even, as H.264 needs."""
    scale = min(longest_side / max(found.width, found.height), 1)
    return max(round(found.width * scale) // 2 * 2, 2), max(round(found.height * scale) // 2 * 2, 2)


def paint(scene: np.ndarray, found: Appearance, box: Box | np.ndarray | None, *, masked: bool) -> np.ndarray:
    """`scene` is RGB, at any size, and may be drawn on. `box` is in the original's pixels, or None if unknown."""
    height, width = scene.shape[:2]
    if box is not None:
        box = boxes.clip(np.asarray(box) * np.tile([width / found.width, height / found.height], 2), width, height)
    return _covered(scene, box) if masked else _outlined(scene, box)


def _covered(scene: np.ndarray, box: np.ndarray | None) -> np.ndarray:
    shown = np.empty_like(scene)
    cv2.rectangle(shown, (0, 0), scene.shape[1::-1], COVER, cv2.FILLED)
    if box is not None:
        # Inward to even pixels: JPEG and H.264 keep one colour for each 2×2, which must not straddle the edge.
        (x1, y1), (x2, y2) = 2 * np.ceil(box[:2] / 2).astype(int), 2 * np.floor(box[2:] / 2).astype(int)
        shown[y1:y2, x1:x2] = scene[y1:y2, x1:x2]
    return shown


def _outlined(scene: np.ndarray, box: np.ndarray | None) -> np.ndarray:
    if box is not None:
        line = max(round(max(scene.shape) / LINES_PER_SIDE), 2)
        x1, y1, x2, y2 = (round(edge) for edge in box + np.array([-line, -line, line, line]) / 2)
        for colour, thickness in ((LINE_EDGE, line + 2), (LINE, line)):
            cv2.rectangle(scene, (x1, y1), (x2, y2), colour, thickness)
    return scene
