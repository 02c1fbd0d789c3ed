"""Per-camera statistics: what a camera adds to all its vectors says nothing about who is in them.

A vector loses its camera's mean, and a query, which has no camera, the site's. Whatever the query's own camera added is
likely to lie where the site's cameras' means do, so those directions are damped on both sides. No dimension is scaled
by its deviation: the quiet ones hold mostly noise.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from mos_model.strangers import TAIL_SHARE, StrangerTail

NO_CAMERA = -1
SAMPLE = 256
"""Appearances of each camera."""
ALIKE_CHANCE = 5e-5
"""Two vectors count as one person if the model's strangers score that high this rarely."""
FEWEST_PEOPLE, PRIOR_PEOPLE = 16, 10
"""A mean of up to the fewest is these people's own look, and is not used. With the prior's more, half of it is."""
MOST_DIRECTIONS = 32
SCATTER = np.uint32(2654435761)
"""2³² over the golden ratio: its multiples spread consecutive ids evenly."""


@dataclass(frozen=True)
class Tally:
    """Of one camera's sample. Each person counts once, however often they were seen."""

    mean: np.ndarray
    people: float

    @classmethod
    def of(cls, vectors: np.ndarray, strangers: StrangerTail) -> "Tally":
        vectors = vectors[np.abs(np.linalg.norm(vectors, axis=1) - 1) < 0.01]  # a damaged one spoils no other
        alike = np.tanh(strangers.start + strangers.spread * np.log(TAIL_SHARE / ALIKE_CHANCE))
        weights = 1 / np.count_nonzero(vectors @ vectors.T > np.float32(alike), axis=1).clip(1).astype(np.float32)
        return cls(weights @ vectors / max(weights.sum(), 1), float(weights.sum()))


class Standard:
    """Cameras are numbered from zero. One with few people leans on the site, and such a site on the model's zero."""

    def __init__(self, tallies: Mapping[int, Tally], cameras: int, dimensions: int) -> None:
        means, people = np.zeros((cameras + 1, dimensions)), np.zeros(cameras + 1)  # the last row is `NO_CAMERA`
        for camera, tally in tallies.items():
            means[camera], people[camera] = tally.mean, tally.people
        trust = 1 - PRIOR_PEOPLE / (PRIOR_PEOPLE + (people - FEWEST_PEOPLE).clip(0))
        site = trust.max() * people @ means / max(people.sum(), 1)  # the same people may pass every camera
        self._means = (site + trust[:, None] * (means - site)).astype(np.float32)

        weights = trust[trust > 0] ** 2
        shares = weights / weights.sum()
        _, spreads, directions = np.linalg.svd(np.sqrt(shares)[:, None] * self._means[trust > 0], full_matrices=False)
        damping = shares @ weights * spreads**2 / (spreads**2 + 1 / dimensions)
        self._directions = directions[:MOST_DIRECTIONS].astype(np.float32)
        self._damping = damping[:MOST_DIRECTIONS].astype(np.float32)

    def __call__(self, vectors: np.ndarray, cameras: np.ndarray | int = NO_CAMERA) -> np.ndarray:
        """(n, dimensions), of unit length."""
        vectors = np.asarray(vectors, np.float32) - self._means[cameras]
        vectors -= (vectors @ self._directions.T * self._damping) @ self._directions
        vectors /= np.sqrt(np.einsum("ij,ij->i", vectors, vectors)).clip(1e-12)[:, None]
        return vectors

    @classmethod
    def fit(cls, vectors: np.ndarray, cameras: np.ndarray, strangers: StrangerTail) -> "Standard":
        """What an index of these unit vectors would use."""
        rows = sampled(np.arange(1, len(vectors) + 1), cameras)
        tallies = {c: Tally.of(vectors[rows[cameras[rows] == c]], strangers) for c in np.unique(cameras).tolist()}
        return cls(tallies, max(tallies, default=-1) + 1, vectors.shape[1])


def sampled(ids: np.ndarray, cameras: np.ndarray) -> np.ndarray:
    """The rows of up to `SAMPLE` ids of each camera, camera by camera. The sample of several samples is the whole's."""
    lots = ids.astype(np.uint32) * SCATTER
    counts = np.bincount(cameras + 1)
    highest = (np.iinfo(np.uint32).max * (2 * SAMPLE / counts.clip(1)).clip(max=1)).astype(np.uint32)
    rows = np.flatnonzero(lots <= highest[cameras + 1])  # spares sorting them all
    rows = rows[np.lexsort((lots[rows], cameras[rows]))]
    return rows[np.arange(len(rows)) - np.searchsorted(cameras[rows], cameras[rows]) < SAMPLE]
