"""Crops for the embedder: groups of one identity, and people and background cut from scenes."""

from collections import defaultdict

import cv2
import numpy as np
from numpy.random import Generator

from mos_model import boxes
from mos_model.resizing import resize
from training.data import augment
from training.data.records import Crop, DataSet, Scene, load
from training.data.scene_batches import ScenePool

Size = tuple[int, int]
"""Width and height."""

MOST_WEIGHT = 20
BACKGROUND_IOU = 0.2
BACKGROUND_COVERED = 0.3
SMALLEST_CANDIDATE = 24


class IdentityPool:
    """The people of several data sets, numbered from zero. Those with more crops are drawn more often."""

    def __init__(self, data: list[DataSet]) -> None:
        grouped = defaultdict(list)
        for number, part in enumerate(data):
            for crop in part.train:
                grouped[number, crop.person].append(crop)
        self.people: list[list[Crop]] = [crops for crops in grouped.values() if len(crops) > 1]
        self.origins = np.array([number for (number, _), crops in grouped.items() if len(crops) > 1])
        """Each person's data set."""
        weights = np.minimum([len(crops) for crops in self.people], MOST_WEIGHT)
        self._chances = weights / max(weights.sum(), 1)

    def draw(self, people: int, each: int, rng: Generator) -> tuple[list[np.ndarray], np.ndarray]:
        """`each` crops of each of `people` different people, and their numbers."""
        chosen = rng.choice(len(self.people), min(people, len(self.people)), replace=False, p=self._chances)
        pictures = []
        for person in chosen:
            crops = self.people[person]
            pictures += [load(crops[i].source) for i in np.resize(rng.permutation(len(crops)), each)]
        return pictures, np.repeat(chosen, each)


def vary(crop: np.ndarray, bystander: np.ndarray, size: Size, rng: Generator) -> np.ndarray:
    """A crop as another camera and a detector might have given it, at times with `bystander` in front."""
    width, height = size
    crop = augment.flip(resize(crop, *size), rng)
    zoom = np.exp(rng.uniform([-0.08, -0.06], [0.25, 0.12]))
    shift = rng.uniform(-1, 1, 2) * [0.08 * width, 0.04 * height] + (1 - zoom) * size / 2
    if rng.random() < 0.06:  # legs out of the picture
        zoom[1], shift[1] = rng.uniform(1.2, 1.7), 0
    crop = cv2.warpAffine(crop, np.column_stack([np.diag(zoom), shift]), size, borderMode=cv2.BORDER_REPLICATE)
    if rng.random() < 0.15:
        wide, top = round(width * rng.uniform(0.2, 0.4)), round(height * rng.uniform(0, 0.4))
        strip = resize(bystander, *size)[: height - top, width // 2 - wide // 2 :][:, :wide]
        left = rng.choice([0, width - wide])
        crop[top:, left : left + wide] = strip
    if rng.random() < 0.2:
        crop = augment.coarsen(crop, rng.uniform(0.3, 0.8))
    return augment.recolour(crop, rng, strength=0.25, grey=0.01) if rng.random() < 0.7 else crop


def draw_candidates(pool: ScenePool, count: int, person: bool, rng: Generator) -> list[np.ndarray]:
    """Up to `count` crops of people, loosely boxed, or of anything else."""
    crops: list[np.ndarray] = []
    for _ in range(10 * count):
        scene = pool.draw(rng)
        if person and not len(scene.boxes):
            continue
        picture = load(scene.source)
        found = loosen(scene.boxes, rng) if person else background_boxes(scene, picture.shape[1::-1], rng)
        found = boxes.clip(found, *picture.shape[1::-1])
        found = found[(boxes.sizes(found) >= [SMALLEST_CANDIDATE / 4, SMALLEST_CANDIDATE]).all(1)]
        if len(found):
            crops.append(boxes.cut(picture, found[rng.integers(len(found)) if person else 0]))
        if len(crops) == count:
            break
    return crops


def loosen(tight: np.ndarray, rng: Generator) -> np.ndarray:
    return tight + rng.normal(0, 0.05, tight.shape) * np.tile(boxes.sizes(tight), 2)


def background_boxes(scene: Scene, size: tuple[int, ...], rng: Generator) -> np.ndarray:
    """Boxes that hold nobody, in random order, but labelled objects first half of the time."""
    heights = size[1] * np.exp(rng.uniform(np.log(0.06), 0, (16, 1)))
    extents = np.minimum(heights * np.column_stack([rng.uniform(0.25, 0.8, 16), np.ones(16)]), size)
    corners = rng.random((16, 2)) * (size - extents)
    found = np.column_stack([corners, corners + extents])
    if rng.random() < 0.5:
        found = np.concatenate([rng.permutation(loosen(scene.objects, rng)), found])
    people = np.concatenate([scene.boxes, scene.ignored])
    clash = (boxes.iou(found, people) > BACKGROUND_IOU) | (boxes.covered(found, people) > BACKGROUND_COVERED)
    return found[~clash.any(1)]
