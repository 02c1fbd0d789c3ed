"""How high different people score against each other."""

from dataclasses import dataclass

import numpy as np

TAIL_SHARE = 0.05
FEWEST_PAIRS = 400
LEAST_SPREAD = 0.01


@dataclass(frozen=True)
class StrangerTail:
    """The top `TAIL_SHARE` of strangers' scores, as an exponential on Fisher's z = atanh(cosine).

    A search meets far more strangers than there are pairs to measure, so the tail has to be extrapolated.
    """

    start: float
    spread: float

    @classmethod
    def fit(cls, scores: np.ndarray) -> "StrangerTail":
        # Quantiles, not moments: a reflection or a twin's uniform makes a few pairs that are not strangers at all.
        start, further = np.quantile(_fisher(scores), [1 - TAIL_SHARE, 1 - TAIL_SHARE / 5])
        return cls(float(start), max(float(further - start) / np.log(5), LEAST_SPREAD))

    def chance(self, scores: np.ndarray, searched: int) -> np.ndarray:
        """That at least one of `searched` strangers scores this high."""
        one = np.exp(np.minimum(np.log(TAIL_SHARE) - (_fisher(scores) - self.start) / self.spread, 0))
        return 1 - (1 - one) ** searched


def _fisher(scores: np.ndarray) -> np.ndarray:
    return np.arctanh(np.clip(scores.astype(np.float64), -0.9999, 0.9999))
