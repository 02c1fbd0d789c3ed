import copy

import numpy as np
import torch
from hypothesis import given
from torch import nn

from tests.properties import quick, seeds
from training.losses.counterparts import Moments, RunningMoments, counterparts, embed_pairs


@quick
@given(seeds)
def test_pooled_counterparts_equal_the_pooled_maps_of_equations_5_and_6_both_ways(seed):
    rng = np.random.default_rng(seed)
    maps = rng.normal(size=(3, 4, 6))
    source, target = (Moments(torch.tensor(rng.normal(size=4)), torch.tensor(rng.uniform(0.5, 2, 4))) for _ in "st")
    slow = np.empty_like(maps)
    for n, c, position in np.ndindex(maps.shape):
        normalised = (maps[n, c, position] - source.mean[c]) / source.deviation[c]
        slow[n, c, position] = target.deviation[c] * normalised + target.mean[c]
    there = counterparts(torch.tensor(maps.mean(2)), source, target)
    np.testing.assert_allclose(there, slow.mean(2), atol=1e-9)
    np.testing.assert_allclose(counterparts(there, target, source), maps.mean(2), atol=1e-9)


def test_the_moments_average_the_first_batches_then_follow_and_take_no_gradient():
    batches = torch.randn(11, 8, 3, generator=torch.Generator().manual_seed(0)).requires_grad_()
    running = RunningMoments(3)
    for batch in [*batches, batches[0, :1], batches[0, :0]]:
        moments = running(batch)
    torch.testing.assert_close(moments.mean, 0.9 * batches[:10].mean((0, 1)) + 0.1 * batches[10].mean(0))
    variance = 0.9 * batches[:10].var(1).mean(0) + 0.1 * batches[10].var(0)
    torch.testing.assert_close(moments.deviation, variance.sqrt(), atol=1e-4, rtol=0)
    assert not moments.mean.requires_grad


def test_counterparts_are_embedded_with_the_anchors_statistics_and_teach_the_norm_nothing():
    torch.manual_seed(0)
    head = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4))
    nn.init.normal_(head[1].weight)
    plain, anchors = copy.deepcopy(head), torch.randn(6, 3)
    embedded, partners = embed_pairs(head, head, anchors, anchors + 2)
    torch.testing.assert_close(embedded, plain(anchors))
    shift = 2 * head[0].weight.sum(1) * head[1].weight / (head[0](anchors).var(0, correction=0) + 1e-5).sqrt()
    torch.testing.assert_close(partners, embedded + shift)
    torch.testing.assert_close(embed_pairs(head, head, anchors, anchors + 2, learn=False), (embedded, partners))
    torch.testing.assert_close(head.state_dict(), plain.state_dict())
    torch.testing.assert_close(head(anchors + 2), plain(anchors + 2))
    torch.testing.assert_close(embed_pairs(head.eval(), head, anchors, anchors + 2)[1], plain.eval()(anchors + 2))
