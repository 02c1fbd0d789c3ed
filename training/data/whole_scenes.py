"""Whole scenes at the `paper` preset's input size."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mos_model import boxes
from mos_model.resizing import fit_scene
from training.data.records import Scene, load
from training.losses.two_stage import Truth

PADDING = (124, 116, 104)
"""ImageNet's mean colour, which the trunk sees as zero."""


@dataclass(frozen=True)
class Input:
    """A scene as the trunk gets it, with its boxes moved to match."""

    pixels: np.ndarray
    boxes: np.ndarray
    labels: np.ndarray
    ignored: np.ndarray
    scale: np.ndarray
    """(4,): takes a box of the scene to the unflipped input."""


class Stacked(NamedTuple):
    pixels: Tensor
    extents: Tensor
    truths: list[Truth]


def as_input(scene: Scene, size: int, flip: bool = False) -> Input:
    """The labels are the scene's `people`. A box with less than a pixel inside the input is left out."""
    pixels, scale = fit_scene(load(scene.source), size)
    height, width = pixels.shape[:2]
    people, ignored = (boxes.clip(own * scale, width, height) for own in (scene.boxes, scene.ignored))
    if flip:
        pixels = pixels[:, ::-1]
        people, ignored = (own[:, [2, 1, 0, 3]] * [-1, 1, -1, 1] + [width, 0, width, 0] for own in (people, ignored))
    seen = boxes.sizes(people).min(1) >= 1
    return Input(pixels, people[seen], scene.people[seen], ignored, scale)


def stack(inputs: Sequence[Input], device: torch.device) -> Stacked:
    """Padded at the right and the bottom to the largest."""
    shapes = np.array([one.pixels.shape[:2] for one in inputs])
    pixels = np.full((len(inputs), *shapes.max(0), 3), PADDING, np.uint8)
    for padded, one, (height, width) in zip(pixels, inputs, shapes, strict=True):
        padded[:height, :width] = one.pixels

    def moved(array: np.ndarray, dtype: torch.dtype = torch.float32) -> Tensor:
        return torch.from_numpy(np.ascontiguousarray(array)).to(device, dtype)

    truths = [Truth(moved(one.boxes), moved(one.labels, torch.long), moved(one.ignored)) for one in inputs]
    return Stacked(moved(pixels, torch.uint8), moved(shapes[:, [1, 0]]), truths)
