"""One query vector from a person's crops and the marks on their hits."""

import numpy as np

from index.crops import unit

RIDGE = 1.0
REJECTED_TARGET = 0.0


def query_vector(same: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Ridge regression that scores the person's vectors high and the rejected ones low.

    Unlike a mean, it counts near-duplicates once, and removes only what the rejected share with the person.
    """
    marked = np.concatenate([same, others]).astype(np.float64)
    targets = np.concatenate([np.ones(len(same)), np.full(len(others), REJECTED_TARGET)])
    return unit(np.linalg.solve(marked @ marked.T + RIDGE * np.eye(len(marked)), targets) @ marked)
