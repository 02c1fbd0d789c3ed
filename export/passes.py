"""Finding people of every size with a proposer that knows a range of sizes.

The scene is scaled so that the smallest wanted person is `SMALLEST_INPUT` pixels high, and then halved until a person
of its full height fits the proposer's window. A large pass is cut into tiles, so memory is bounded.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np

from mos_model import boxes
from mos_model.resizing import resize

DEFAULT_SHARE = 0.05
"""Of the scene's height: the smallest person looked for."""
WIDEST_SCENE = 400
"""In heights of the smallest person. It bounds the work on a sliver of a picture."""
SMALLEST_INPUT = 22.4
MULTIPLE, PADDING = 32, 114
TILE = 1280
LARGEST_SHARE = 0.8
"""Of the window. A larger box is left to the next pass, since this one may see only a part of the person."""
LEAST_CONFIDENCE = 0.2
TALL_SHARE, LEAST_UNLESS_TALL = 0.4, 0.25
"""A scene has room for few false boxes of this share of its height, so only a smaller box needs more confidence."""
VOTING_CONFIDENCE = 0.15
SAME_PERSON_IOU, VOTING_IOU = 0.5, 0.6
SMALLEST_KEPT = 0.8
"""Of the smallest person looked for: boxes are not exact."""

Propose = Callable[[np.ndarray], list[np.ndarray]]


def default_min_height(height: int, width: int) -> float:
    return max(DEFAULT_SHARE * height, width / WIDEST_SCENE)


def find_people(propose: Propose, scene: np.ndarray, min_height: float, window: int) -> tuple[np.ndarray, np.ndarray]:
    """Boxes in the scene's pixels and their confidences, the most confident first."""
    height, width = scene.shape[:2]
    scale = max(SMALLEST_INPUT / min_height, min(0.875 * window / height, SMALLEST_INPUT * WIDEST_SCENE / width))
    found = []
    picture = scene
    while True:
        last = height * scale <= window
        if scale <= 1 or (scale * height <= TILE and scale * width <= TILE):
            # Each pass is made from the one before, unless that was enlarged.
            source = picture if picture.shape[0] <= height else scene
            picture = resize(source, max(round(width * scale), 1), max(round(height * scale), 1))
            zoom = 1.0
        else:  # too large to enlarge whole: each tile is enlarged on its own
            picture, zoom = scene, scale
        to_scene = np.tile([width / picture.shape[1], height / picture.shape[0]], 2)
        for rows in _tiles(propose, picture, zoom, window):
            if not last:
                rows = rows[boxes.sizes(rows[:, :4]).max(1) * zoom <= LARGEST_SHARE * window]
            found.append(rows * [*to_scene, 1])
        if last:
            break
        scale /= 2
    rows = np.concatenate(found).astype(np.float32)
    merged, confidences = merge(boxes.clip(rows[:, :4], width, height), rows[:, 4])
    sizes = boxes.sizes(merged)
    kept = (sizes.max(1) >= SMALLEST_KEPT * min_height) & (sizes.min(1) >= 2)
    kept &= (sizes[:, 1] > TALL_SHARE * height) | (confidences >= LEAST_UNLESS_TALL)
    return merged[kept], confidences[kept]


def _tiles(propose: Propose, picture: np.ndarray, zoom: float, overlap: int) -> Iterator[np.ndarray]:
    """Rows of box and confidence, in the picture's pixels. A box belongs to the tile that holds its centre well."""
    side, margin = int(TILE / zoom), math.ceil(overlap / zoom)
    for top, low_y, high_y in _spans(picture.shape[0], side, margin):
        for left, low_x, high_x in _spans(picture.shape[1], side, margin):
            part = picture[top : top + side, left : left + side]
            tile = resize(part, math.ceil(part.shape[1] * zoom), math.ceil(part.shape[0] * zoom)) if zoom > 1 else part
            padded = np.full((1, *(-(-n // MULTIPLE) * MULTIPLE for n in tile.shape[:2]), 3), PADDING, np.uint8)
            padded[0, : tile.shape[0], : tile.shape[1]] = tile
            (confidences,), (cells,) = propose(padded)
            likely = confidences >= VOTING_CONFIDENCE
            found = cells[likely] / zoom + [left, top, left, top]
            centres = (found[:, :2] + found[:, 2:]) / 2
            owned = ((centres >= [low_x, low_y]) & (centres < [high_x, high_y])).all(1)
            yield np.column_stack([found, confidences[likely]])[owned]


def _spans(length: int, side: int, overlap: int) -> Iterator[tuple[int, float, float]]:
    """Each tile's start along one axis, and the stretch that it answers for."""
    starts = range(0, max(length - overlap, 1), side - overlap)
    for start in starts:
        low = start + overlap / 2 if start else -math.inf
        yield start, low, start + side - overlap / 2 if start != starts[-1] else math.inf


def merge(found: np.ndarray, confidences: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Non-maximum suppression, in which the boxes that agree with a survivor vote on its edges."""
    order = np.argsort(-confidences, kind="stable")
    found, confidences = found[order], confidences[order]
    merged, best = [], []
    while len(found) and confidences[0] >= LEAST_CONFIDENCE:
        overlap = boxes.iou(found[:1], found)[0]
        overlap[0] = 1  # an empty box overlaps nothing, not even itself
        merged.append(np.average(found, axis=0, weights=confidences**2 * (overlap >= VOTING_IOU)))
        best.append(confidences[0])
        found, confidences = found[overlap < SAME_PERSON_IOU], confidences[overlap < SAME_PERSON_IOU]
    return np.array(merged, np.float32).reshape(-1, 4), np.array(best, np.float32)
