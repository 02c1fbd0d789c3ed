"""How high different people score against each other."""

from dataclasses import dataclass

import numpy as np

TAIL_SHARE = 0.05
FEWEST_PAIRS = 40
PRIOR_PAIRS = 400
"""It takes about this many pairs to measure a tail's spread."""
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

    def on_site(self, scores: np.ndarray) -> "StrangerTail":
        """A model's tail, corrected by the scores of a site's strangers. A few pairs tell where it starts."""
        if len(scores) < FEWEST_PAIRS:
            return self
        site, weight = self.fit(scores), len(scores) / (len(scores) + PRIOR_PAIRS)
        return StrangerTail(site.start, weight * site.spread + (1 - weight) * self.spread)

    def chance(self, scores: np.ndarray, searched: int) -> np.ndarray:
        """That at least one of `searched` strangers scores this high."""
        one = np.exp(np.minimum(np.log(TAIL_SHARE) - (_fisher(scores) - self.start) / self.spread, 0))
        return 1 - (1 - one) ** searched


def _fisher(scores: np.ndarray) -> np.ndarray:
    return np.arctanh(np.clip(scores.astype(np.float64), -0.9999, 0.9999))
