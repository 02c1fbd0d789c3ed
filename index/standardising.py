"""Per-camera statistics: what a camera adds to all its vectors says nothing about who is in them.

A vector loses its camera's mean, and a query, which has no camera, the site's. Whatever the query's own camera added is
likely to lie where the site's cameras' means do, so those directions are damped on both sides. No dimension is scaled
by its deviation: the quiet ones hold mostly noise.

What is left of the query's camera misleads most where the site's people vary most, and so does a common look. A query
is therefore also aimed away from those directions. The gallery is not, so that common looks do not grow back in it.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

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
HALVED_AT = 0.08
"""A query keeps half of what it has along a direction that holds this share of the site's variance."""
AIMING_PEOPLE, AIMING_ROWS = 50, 512
"""The prior's people for those directions, which take more than a mean does, and the most vectors to find them in."""
NARROWING_POWER = 0.4
"""Of the fall in the variance of strangers' scores. Under a half, since it is measured on the vectors fitted to."""
SCATTER = np.uint32(2654435761)
"""2³² over the golden ratio: its multiples spread consecutive ids evenly."""


@dataclass(frozen=True)
class Tally:
    """Of one camera's sample. Each person counts once, however often they were seen."""

    vectors: np.ndarray
    weights: np.ndarray

    @cached_property
    def people(self) -> float:
        return float(self.weights.sum())

    @cached_property
    def mean(self) -> np.ndarray:
        return self.weights @ self.vectors / max(self.people, 1)

    @classmethod
    def of(cls, vectors: np.ndarray, strangers: StrangerTail) -> "Tally":
        vectors = vectors[np.abs(np.linalg.norm(vectors, axis=1) - 1) < 0.01]  # a damaged one spoils no other
        alike = np.tanh(strangers.start + strangers.spread * np.log(TAIL_SHARE / ALIKE_CHANCE))
        weights = 1 / np.count_nonzero(vectors @ vectors.T > np.float32(alike), axis=1).clip(1).astype(np.float32)
        return cls(vectors, weights)


class Standard:
    """Cameras are numbered from zero. One with few people leans on the site, and such a site on the model's zero."""

    def __init__(self, tallies: Mapping[int, Tally], cameras: int, dimensions: int) -> None:
        means, people = np.zeros((cameras + 1, dimensions)), np.zeros(cameras + 1)  # the last row is `NO_CAMERA`
        for camera, tally in tallies.items():
            means[camera], people[camera] = tally.mean, tally.people
        trust = _trust(people, PRIOR_PEOPLE)
        site = trust.max() * people @ means / max(people.sum(), 1)  # the same people may pass every camera
        self._means = (site + trust[:, None] * (means - site)).astype(np.float32)

        weights = trust[trust > 0] ** 2
        shares = weights / weights.sum()
        _, spreads, directions = np.linalg.svd(np.sqrt(shares)[:, None] * self._means[trust > 0], full_matrices=False)
        damping = shares @ weights * spreads**2 / (spreads**2 + 1 / dimensions)
        self._directions = directions[:MOST_DIRECTIONS].astype(np.float32)
        self._damping = damping[:MOST_DIRECTIONS].astype(np.float32)

        self._common, self._narrowing = np.zeros((0, dimensions), np.float32), 1.0
        if aiming := float(_trust(people, AIMING_PEOPLE).max()):
            self._find_common(tallies, aiming)

    def __call__(self, vectors: np.ndarray, cameras: np.ndarray | int = NO_CAMERA) -> np.ndarray:
        """(n, dimensions), of unit length."""
        vectors = np.asarray(vectors, np.float32) - self._means[cameras]
        vectors -= (vectors @ self._directions.T * self._damping) @ self._directions
        return _at_unit_length(vectors)

    def aimed(self, queries: np.ndarray) -> np.ndarray:
        """What the gallery is scored against. `queries` are standardised, (n, dimensions)."""
        return _at_unit_length(queries - queries @ self._common.T @ self._common)

    def tail(self, strangers: StrangerTail) -> StrangerTail:
        """The model's, for aimed queries, to which strangers are less alike."""
        return StrangerTail(self._narrowing * strangers.start, self._narrowing * strangers.spread)

    @classmethod
    def fit(cls, vectors: np.ndarray, cameras: np.ndarray, strangers: StrangerTail) -> "Standard":
        """What an index of these unit vectors would use."""
        rows = sampled(np.arange(1, len(vectors) + 1), cameras)
        tallies = {c: Tally.of(vectors[rows[cameras[rows] == c]], strangers) for c in np.unique(cameras).tolist()}
        return cls(tallies, max(tallies, default=-1) + 1, vectors.shape[1])

    def _find_common(self, tallies: Mapping[int, Tally], trust: float) -> None:
        stride = -(-sum(len(tally.weights) for tally in tallies.values()) // AIMING_ROWS)
        rows = np.concatenate([self(tallies[camera].vectors[::stride], camera) for camera in sorted(tallies)])
        weights = np.concatenate([tallies[camera].weights[::stride] for camera in sorted(tallies)])
        weighted = rows * np.sqrt(weights / weights.sum())[:, None]
        variances, mixes = np.linalg.eigh(weighted @ weighted.T)  # its size does not grow with the dimensions
        scaled = mixes / np.sqrt(variances + HALVED_AT / trust)
        self._common = scaled[:, -MOST_DIRECTIONS:].T @ weighted
        pairs = np.outer(weights, weights) - np.diag(weights**2)
        before, after = (np.sum(pairs * (queries @ rows.T) ** 2) for queries in (rows, self.aimed(rows)))
        self._narrowing = float(after / before) ** NARROWING_POWER if before else 1.0


def _trust(people: np.ndarray, prior: int) -> np.ndarray:
    return 1 - prior / (prior + (people - FEWEST_PEOPLE).clip(0))


def _at_unit_length(vectors: np.ndarray) -> np.ndarray:
    vectors /= np.sqrt(np.einsum("ij,ij->i", vectors, vectors)).clip(1e-12)[:, None]
    return vectors


def sampled(ids: np.ndarray, cameras: np.ndarray) -> np.ndarray:
    """The rows of up to `SAMPLE` ids of each camera, camera by camera. The sample of several samples is the whole's."""
    lots = ids.astype(np.uint32) * SCATTER
    counts = np.bincount(cameras + 1)
    highest = (np.iinfo(np.uint32).max * (2 * SAMPLE / counts.clip(1)).clip(max=1)).astype(np.uint32)
    rows = np.flatnonzero(lots <= highest[cameras + 1])  # spares sorting them all
    rows = rows[np.lexsort((lots[rows], cameras[rows]))]
    return rows[np.arange(len(rows)) - np.searchsorted(cameras[rows], cameras[rows]) < SAMPLE]
