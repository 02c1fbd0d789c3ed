"""From a scene to its sightings."""

from dataclasses import dataclass

import numpy as np

from export.bundle import Bundle
from index import limits
from index.crops import embed_stored, stored_crop
from index.media.pictures import MediaError
from mos_model import boxes

CLEAR_HEIGHT = 160
"""A taller crop shows the embedder no more."""
EDGE_PX, CUT_OFF = 3, 0.6
SURE, DOUBLE_IOU = 0.45, 0.3


class CrowdError(MediaError):
    """A scene is past the limit of people."""


@dataclass(frozen=True)
class Sightings:
    """The people of one scene, a row each."""

    offset_s: float
    width: int
    height: int
    boxes: np.ndarray
    confidences: np.ndarray
    crops: list[bytes]
    vectors: np.ndarray
    margins: np.ndarray

    def hidden(self) -> np.ndarray:
        """The share of each box that another covers. Someone behind, whose feet are higher, counts for less."""
        in_front = self.boxes[None, :, 3] >= self.boxes[:, None, 3]
        shares = boxes.covered(self.boxes, self.boxes) * np.where(in_front, 1, 0.4)
        np.fill_diagonal(shares, 0)
        return shares.max(1, initial=0)

    def clarity(self) -> np.ndarray:
        """From 0 to 1: how well each crop shows one whole person."""
        at_edge = (self.boxes[:, :2] < EDGE_PX) | (self.boxes[:, 2:] > [self.width - EDGE_PX, self.height - EDGE_PX])
        size = np.sqrt(np.minimum(boxes.sizes(self.boxes)[:, 1] / CLEAR_HEIGHT, 1))
        return self.confidences * (1 - 0.9 * self.hidden()) * size * np.where(at_edge.any(1), CUT_OFF, 1)


def doubles(found: np.ndarray, confidences: np.ndarray) -> np.ndarray:
    """Which boxes are doubtful and overlap a surer one that stays. Most are that person again, or a mix of two."""
    overlaps_surer = (confidences > confidences[:, None]) & (boxes.iou(found, found) > DOUBLE_IOU)
    double = np.zeros(len(found), bool)
    for row in np.argsort(-confidences):
        double[row] = confidences[row] < SURE and (overlaps_surer[row] & ~double).any()
    return double


def sight(
    bundle: Bundle, scene: np.ndarray, offset_s: float, min_height: float | None, *, recorded: bool = False
) -> Sightings:
    """A `recorded` scene drops its doubles, which would split tracks."""
    found, confidences = bundle.find_people(scene, min_height)
    if len(found) > limits.PEOPLE_PER_SCENE:
        raise CrowdError(f"a scene holds {len(found)} people, and the limit is {limits.PEOPLE_PER_SCENE}")
    if recorded:
        single = ~doubles(found, confidences)
        found, confidences = found[single], confidences[single]
    crops = [stored_crop(boxes.cut(scene, box)) for box in found]
    return Sightings(offset_s, scene.shape[1], scene.shape[0], found, confidences, crops, *embed_stored(bundle, crops))


def sight_crops(bundle: Bundle, crops: list[bytes], sizes: list[tuple[int, int]]) -> list[Sightings]:
    """For pictures that are each one person, and are never rejected. `sizes` are the originals' width and height."""
    vectors, _ = embed_stored(bundle, crops)
    return [
        Sightings(0, *size, np.array([[0, 0, *size]], np.float32), np.ones(1), [crop], vector[None], np.zeros(1))
        for crop, size, vector in zip(crops, sizes, vectors, strict=True)
    ]
