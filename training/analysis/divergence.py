"""Feature divergence: how far apart two domains lie at each stage (the supplement's Figure 3)."""

from collections.abc import Iterable

import numpy as np

from training.analysis.stages import Stages

FLOOR_SHARE, FLOOR = 1e-3, 1e-9
"""A variance is at least this share of the stage's mean variance, or one dead channel would outweigh all the rest.
After an instance norm no channel's mean varies at all, and the absolute floor holds."""


def stage_divergences(stages: Stages, first: Iterable[np.ndarray], second: Iterable[np.ndarray]) -> list[float]:
    """Between two domains' crops, each channel averaged over the crop."""
    means = (stages.measure(crops, lambda maps: maps.mean((2, 3))) for crops in (first, second))
    return [divergence(a, b) for a, b in zip(*means, strict=True)]


def divergence(first: np.ndarray, second: np.ndarray) -> float:
    """Of two (crops, channels) tables: the symmetric KL divergence of a Gaussian for each channel, averaged."""
    first, second = first.astype(np.float64), second.astype(np.float64)
    variances = np.stack([first.var(0), second.var(0)])
    a, b = variances.clip(max(FLOOR_SHARE * variances.mean(), FLOOR))
    gap = (first.mean(0) - second.mean(0)) ** 2
    return float(((a + gap) / (2 * b) + (b + gap) / (2 * a) - 1).mean())
