"""Box arithmetic. A box is `[x1, y1, x2, y2]` in pixels, and arrays of boxes have shape (n, 4)."""

import numpy as np


def no_boxes() -> np.ndarray:
    return np.zeros((0, 4), np.float32)


def sizes(boxes: np.ndarray) -> np.ndarray:
    """Widths and heights, (..., 2); zero for an inverted box."""
    return np.maximum(boxes[..., 2:] - boxes[..., :2], 0)


def areas(boxes: np.ndarray) -> np.ndarray:
    return sizes(boxes).prod(-1)


def intersections(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The area that each box of `a` shares with each box of `b`, (len(a), len(b))."""
    extent = np.minimum(a[:, None, 2:], b[None, :, 2:]) - np.maximum(a[:, None, :2], b[None, :, :2])
    return np.maximum(extent, 0).prod(-1)


def iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    shared = intersections(a, b)
    return shared / np.maximum(areas(a)[:, None] + areas(b)[None] - shared, 1e-9)


def covered(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The share of each box of `a` that lies inside each box of `b`."""
    return intersections(a, b) / np.maximum(areas(a)[:, None], 1e-9)


def clip(boxes: np.ndarray, width: float, height: float) -> np.ndarray:
    return np.clip(boxes, 0, np.array([width, height, width, height], boxes.dtype))


def cut(picture: np.ndarray, box: np.ndarray) -> np.ndarray:
    """The pixels of a box, at least one each way, as a view of the (height, width, 3) picture."""
    height, width = picture.shape[:2]
    x1, y1, x2, y2 = (round(float(edge)) for edge in box)
    x1, y1 = min(max(x1, 0), width - 1), min(max(y1, 0), height - 1)
    return picture[y1 : max(y2, y1 + 1), x1 : max(x2, x1 + 1)]
