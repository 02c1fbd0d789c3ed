import numpy as np
import pytest
import torch
from hypothesis import given
from torch import nn

from mos_model.strangers import StrangerTail
from tests.properties import quick, seeds
from training.calibration import activation_ranges, principal_axes


@quick
@given(seeds)
def test_principal_axes_span_the_largest_singular_vectors(seed):
    rows = np.random.default_rng(seed).normal(size=(40, 6)) * [9, 1, 5, 0.1, 3, 0.5]
    axes, wanted = principal_axes(torch.from_numpy(rows), 3).numpy(), np.linalg.svd(rows)[2][:3]
    np.testing.assert_allclose(np.abs(axes @ wanted.T), np.eye(3), atol=1e-4)


def test_ranges_cover_every_pass_and_the_hooks_go():
    net = nn.Sequential(nn.Linear(1, 1, bias=False), nn.ReLU()).requires_grad_(False)
    net[0].weight.fill_(-2)
    with activation_ranges(net) as ranges:
        net(torch.tensor([[1.0], [3.0]]))
        net(torch.tensor([[-4.0]]))
    net(torch.tensor([[100.0]]))
    assert ranges == {"0": [-4, 3, -6, 8]}


def test_the_tail_gives_the_share_of_searches_in_which_a_stranger_scores_as_high():
    rng = np.random.default_rng(0)
    scores = np.tanh(rng.exponential(0.05, (2000, 200)))
    tail, level = StrangerTail.fit(scores.ravel()[:20_000]), np.quantile(scores.max(1), 0.7)
    assert tail.chance(np.array(level), 200) == pytest.approx(0.3, abs=0.1)
