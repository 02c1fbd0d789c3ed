"""Settings and strategies for property tests, which draw the same few examples on every run."""

import numpy as np
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

quick = settings(derandomize=True, max_examples=30, deadline=None, suppress_health_check=[HealthCheck.too_slow])
seeds = st.integers(0, 2**31)


def random_boxes(rng, count, side=40):
    """Boxes on whole pixels, none empty, crowded enough to overlap."""
    corners = rng.integers(0, side // 2, (count, 2))
    return np.hstack([corners, corners + rng.integers(1, side // 2, (count, 2))]).astype(np.float32)


def unit_rows(rng, count, width):
    rows = rng.normal(size=(count, width))
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)
