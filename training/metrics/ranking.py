"""What every protocol asks of a ranking. The order within a tie never changes an answer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

TOP_RANKS = (1, 5, 10)


@dataclass(frozen=True)
class Ranking:
    average_precision: float
    first_rank: float
    """Of the best true entry, from 1, behind the false ones that tie with it. Infinite when none is true."""


def judge(scores: np.ndarray, true: np.ndarray, present: int) -> Ranking:
    """Entries with their scores and a mask of the true ones, out of `present` that could have been found.

    The AP is not interpolated, tied scores share one threshold, and whatever was not found counts as zero.
    """
    if not true.any():
        return Ranking(0.0, math.inf)
    true_scores, false_scores = np.sort(scores[true]), np.sort(scores[~true])
    right, wrong = (len(part) - np.searchsorted(part, true_scores) for part in (true_scores, false_scores))
    return Ranking(float((right / (right + wrong)).sum() / present), int(wrong[-1]) + 1)


def summarise(rankings: Sequence[Ranking], asked: int, ranks: Sequence[int] = TOP_RANKS) -> dict[str, float]:
    """Means over the `queries` that have a ranking. The rest of those `asked` were `skipped`."""
    count = max(len(rankings), 1)
    return {
        "mAP": sum(ranking.average_precision for ranking in rankings) / count,
        **{f"top{k}": sum(ranking.first_rank <= k for ranking in rankings) / count for k in ranks},
        "queries": len(rankings),
        "skipped": asked - len(rankings),
    }
