import math
from statistics import fmean, pvariance

import numpy as np
import pytest

from training.metrics.cameras import POOLED_CROPS, standardise_by_camera


def test_it_equals_the_sums_written_out():
    rng = np.random.default_rng(0)
    cameras = np.array([7] * 30 + [-1] * 4 + [2])
    vectors = rng.normal(cameras[:, None], [1, 2, 3], (len(cameras), 3))
    for vector, camera, found in zip(vectors, cameras, standardise_by_camera(vectors, cameras), strict=True):
        expected = []
        for value, column in zip(vector, vectors.T, strict=True):
            own = column[cameras == camera].tolist()
            mean, variance = (
                (len(own) * of(own) + POOLED_CROPS * of(column.tolist())) / (len(own) + POOLED_CROPS)
                for of in (fmean, pvariance)
            )
            expected.append((value - mean) / math.sqrt(variance))
        assert found == pytest.approx(np.array(expected) / math.hypot(*expected), abs=1e-6)


def test_a_collapsed_model_gives_zeros():
    assert not standardise_by_camera(np.ones((3, 2)), np.array([0, 0, 1])).any()
