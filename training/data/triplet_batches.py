"""Batches as SNR's supplement draws them: groups of one identity, lightly varied, with a triplet for each crop."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from mos_model.resizing import resize
from training.data import augment
from training.data.crop_batches import IdentityPool, Size

CROPS_PER_PERSON = 4
PADDING = 10 / 256
"""Of a crop's height."""
COLOUR_JITTER = 0.2


@dataclass(frozen=True)
class TripletBatch:
    crops: np.ndarray
    people: np.ndarray
    positives: np.ndarray
    negatives: np.ndarray
    """For each row, another of the same person, and one of someone else."""


def draw_triplets(identities: IdentityPool, count: int, size: Size, rng: Generator) -> TripletBatch:
    """About `count` crops, of two or more people."""
    pictures, people = identities.draw(max(count // CROPS_PER_PERSON, 2), CROPS_PER_PERSON, rng)
    same, lots = people[:, None] == people, 1 + rng.random((len(people), len(people)))
    np.fill_diagonal(lots, 0)
    crops = np.stack([jitter(picture, size, rng) for picture in pictures])
    return TripletBatch(crops, people, (lots * same).argmax(1), (lots * ~same).argmax(1))


def jitter(picture: np.ndarray, size: Size, rng: Generator) -> np.ndarray:
    """A flip, colour jitter, and a random cut after padding. Nothing is erased: that hurts on other cameras."""
    width, height = size
    crop = augment.recolour(augment.flip(resize(picture, width, height), rng), rng, COLOUR_JITTER, grey=0)
    padding = round(PADDING * height)
    top, left = rng.integers(0, 2 * padding + 1, 2)
    padded = cv2.copyMakeBorder(crop, padding, padding, padding, padding, cv2.BORDER_CONSTANT)
    return padded[top : top + height, left : left + width]
