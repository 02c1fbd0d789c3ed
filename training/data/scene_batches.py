"""Square windows of scenes, for the proposer."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from mos_model import boxes
from mos_model.resizing import resize
from training.data import augment
from training.data.records import DataSet, Scene, load

PADDING = 114
SMALLEST_PERSON = 14
LEAST_VISIBLE = 0.25
EMPTY_SCENE_WEIGHT = 0.15
SEQUENCE_WEIGHT = 40


class ScenePool:
    """Draws scenes, those with more people more often.

    A sequence's frames are much alike, so together they weigh as the square root of their number.
    """

    def __init__(self, data: list[DataSet]) -> None:
        self.scenes = [scene for part in data for scene in part.scenes]
        weights = np.array([self._weight(scene, len(part.scenes)) for part in data for scene in part.scenes])
        self._cumulative = np.cumsum(weights / weights.sum())

    @staticmethod
    def _weight(scene: Scene, of: int) -> float:
        if scene.time is not None:
            return SEQUENCE_WEIGHT / of**0.5
        return min(len(scene.boxes), 4) ** 0.5 or EMPTY_SCENE_WEIGHT

    def draw(self, rng: Generator) -> Scene:
        return self.scenes[np.searchsorted(self._cumulative[:-1], rng.random())]


@dataclass(frozen=True)
class Window:
    pixels: np.ndarray
    people: np.ndarray
    ignored: np.ndarray


def draw_window(pool: ScenePool, side: int, rng: Generator) -> Window:
    """A whole scene, a closer look at one, or a mosaic of small people: what a bundle's passes will meet."""
    kind = rng.random()
    if kind < 0.45:
        window = _view(pool.draw(rng), side, side, rng, scene_height=side * rng.uniform(0.7, 1.2))
    elif kind < 0.62:
        window = _view(pool.draw(rng), side, side, rng, scene_height=side * rng.uniform(1.2, 2.2))
    else:
        window = _mosaic(pool, side, rng)
    pixels = augment.recolour(window.pixels, rng, strength=0.4, grey=0.06)
    if rng.random() < 0.1:
        pixels = augment.coarsen(pixels, rng.uniform(0.45, 0.9))
    pixels = augment.refilm(pixels, rng)
    if rng.random() < 0.5:
        return Window(pixels, window.people, window.ignored)
    people, ignored = (
        b[:, [2, 1, 0, 3]] * [-1, 1, -1, 1] + [side, 0, side, 0] for b in (window.people, window.ignored)
    )
    return Window(pixels[:, ::-1], people, ignored)


def _mosaic(pool: ScenePool, side: int, rng: Generator) -> Window:
    x, y = rng.integers(side // 3, 2 * side // 3, 2)
    pixels, people, ignored = np.empty((side, side, 3), np.uint8), [], []
    for left, top, right, bottom in ((0, 0, x, y), (x, 0, side, y), (0, y, x, side), (x, y, side, side)):
        cell = _view(pool.draw(rng), right - left, bottom - top, rng, scene_height=None)
        pixels[top:bottom, left:right] = cell.pixels
        people.append(cell.people + [left, top, left, top])
        ignored.append(cell.ignored + [left, top, left, top])
    return Window(pixels, np.concatenate(people), np.concatenate(ignored))


def _view(scene: Scene, width: int, height: int, rng: Generator, scene_height: float | None) -> Window:
    """A view near one of the scene's people. Without `scene_height`, that person is made small."""
    picture = load(scene.source)
    size, view = np.array(picture.shape[1::-1]), np.array([width, height])
    focus = scene.boxes[rng.integers(len(scene.boxes))] if len(scene.boxes) else np.tile(rng.random(2) * size, 2)
    if scene_height is None:
        wanted = np.exp(rng.uniform(np.log(22), np.log(110))) / (boxes.sizes(focus).max() or 100)
        scale = np.clip(wanted, 0.6 * height / size[1], max(1.3, height / size[1]))
    else:
        scale = scene_height / size[1]
    scales = scale * np.exp(rng.uniform(-0.12, 0.12) * np.array([1, -1]))

    extent = np.clip((view / scales).astype(int), 1, size)
    centre = (focus[:2] + focus[2:]) / 2 + rng.uniform(-0.35, 0.35, 2) * extent
    start = np.clip(centre - extent / 2, 0, size - extent).astype(int)
    shown = np.clip((extent * scales).round().astype(int), 1, view)
    corner = rng.integers(view - shown + 1)
    pixels = np.full((height, width, 3), PADDING, np.uint8)
    part = boxes.cut(picture, np.concatenate([start, start + extent]))
    pixels[corner[1] : corner[1] + shown[1], corner[0] : corner[0] + shown[0]] = resize(part, *shown.tolist())

    whole = (np.concatenate([scene.boxes, scene.ignored]) - np.tile(start, 2)) * np.tile(shown / extent, 2)
    seen = boxes.clip(whole, *shown)
    counted = (boxes.areas(seen) > LEAST_VISIBLE * boxes.areas(whole)) & (boxes.sizes(seen).max(1) >= SMALLEST_PERSON)
    counted[len(scene.boxes) :] = False
    placed = seen + np.tile(corner, 2)
    return Window(pixels, placed[counted], placed[~counted & (boxes.areas(seen) > 0)])
