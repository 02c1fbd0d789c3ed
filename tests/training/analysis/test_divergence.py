import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from torch.distributions import Normal, kl_divergence

from tests.properties import quick, seeds
from training.analysis.divergence import FLOOR_SHARE, divergence


@quick
@given(seeds)
def test_it_is_the_mean_of_each_channels_two_kl_divergences(seed):
    rng = np.random.default_rng(seed)
    first, second = (rng.normal(rng.normal(size=5), rng.uniform(0.5, 2, 5), (count, 5)) for count in (20, 33))
    total = 0
    for columns in zip(first.T, second.T, strict=True):
        a, b = (Normal(float(column.mean()), float(column.std())) for column in columns)
        total += float(kl_divergence(a, b) + kl_divergence(b, a))
    assert divergence(first, second) == pytest.approx(total / 5, rel=1e-4)
    assert divergence(first, first) == 0


def test_an_instance_norm_leaves_none():
    torch.manual_seed(0)
    means = (F.instance_norm(torch.randn(50, 8, 16, 8) + shift).mean((2, 3)).numpy() for shift in (0, 3))
    assert divergence(*means) < 1e-3


@pytest.mark.parametrize("scale", [0.1, 100])
def test_a_channel_that_is_dead_in_one_domain_counts_the_same_at_any_scale(scale):
    first = scale * np.array([[-1.0, -1], [1, 1]])
    floor = FLOOR_SHARE * 3 / 4
    assert divergence(first, first * [1, 0]) == pytest.approx((1 / (2 * floor) + floor / 2 - 1) / 2)
