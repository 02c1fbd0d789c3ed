import math
from itertools import combinations

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.properties import quick, seeds, unit_rows
from training.losses.multilabel import CameraConsistency, Mining, log_multilabels

AGENTS = 5


@quick
@given(seeds)
def test_a_multilabel_is_a_softmax_over_agents_that_it_does_not_move(seed):
    rng = np.random.default_rng(seed)
    vectors, agents = unit_rows(rng, 3, 4), unit_rows(rng, AGENTS, 4)
    likeness = np.array([[math.exp(30 * vector @ agent) for agent in agents] for vector in vectors])
    got = log_multilabels(torch.tensor(vectors), torch.tensor(agents, requires_grad=True))
    assert not got.requires_grad
    np.testing.assert_allclose(got.exp(), likeness / likeness.sum(1, keepdims=True))


def agreement(a, b):
    return sum(map(min, a, b))


def slow_quantile(labels, share):
    ranked = sorted((agreement(a, b) for a, b in combinations(labels, 2)), reverse=True)
    return ranked[max(int(share * len(ranked)), 1) - 1]


@quick
@given(seeds, st.sampled_from([0.005, 0.2, 0.6]))
def test_mining_equals_a_walk_through_every_pair_over_several_batches(seed, share):
    rng = np.random.default_rng(seed)
    mining, memory, sample = Mining(10, AGENTS, share).double(), {}, rng.dirichlet(np.ones(AGENTS), 9)
    mining.start(torch.tensor(sample))
    threshold = slow_quantile(sample, share)
    for _ in range(3):
        rows, vectors, labels = rng.permutation(10)[:7], unit_rows(rng, 7, 4), rng.dirichlet(np.ones(AGENTS), 7)
        for row, label in zip(rows, labels, strict=True):
            memory[row] = 0.9 * memory[row] + 0.1 * label if row in memory else label
        pairs = sorted(
            (math.dist(vectors[i], vectors[j]) ** 2, agreement(memory[rows[i]], memory[rows[j]]))
            for i, j in combinations(range(7), 2)
        )
        mined = pairs[: max(int(share * len(pairs)), 1)]
        positive = np.mean([math.exp(-distance) for distance, agreed in mined if agreed > threshold] or 1)
        negative = np.mean([math.exp(-distance) for distance, agreed in mined if agreed <= threshold] or 0.5)
        loss = mining(*map(torch.tensor, (vectors, labels, rows)))
        assert loss.item() == pytest.approx(-math.log(positive / (positive + negative)))
        threshold = 0.9 * threshold + 0.1 * slow_quantile([memory[row] for row in rows], share)
        assert mining.threshold.item() == pytest.approx(threshold)


@pytest.mark.parametrize(("second_label", "closer"), [([1.0, 0], True), ([0, 1.0], False)])
def test_mining_joins_lookalikes_that_agree_and_parts_those_that_do_not(second_label, closer):
    mining, angles = Mining(3, 2, 0.005), torch.tensor([0, 0.3, 3], requires_grad=True)
    mining.threshold.fill_(0.5)
    labels = torch.tensor([[1.0, 0], second_label, [0.5, 0.5]])
    mining(torch.stack([angles.cos(), angles.sin()], 1), labels, torch.arange(3)).backward()
    assert angles.grad.sign().tolist() == ([-1, 1, 0] if closer else [1, -1, 0])


def slow_moments(log_labels, cameras):
    groups = [log_labels[cameras == camera] for camera in set(cameras)]
    return np.array([[group.mean(0), group.std(0, ddof=1)] for group in groups if len(group) > 1])


@quick
@given(seeds)
def test_consistency_equals_a_walk_through_the_cameras_over_several_batches(seed):
    rng = np.random.default_rng(seed)
    first, *batches = [(rng.normal(-9, 3, (7, AGENTS)), rng.integers(0, 4, 7)) for _ in range(3)]
    consistency, centre = CameraConsistency(4, AGENTS).double(), slow_moments(*first).mean(0)
    consistency.start(*map(torch.tensor, first))
    for batch in batches:
        moments = slow_moments(*batch)
        centre += 7 / 10_000 * (moments.mean(0) - centre)
        terms = [math.dist(camera[kind], centre[kind]) ** 2 for camera in moments for kind in (0, 1)]
        assert consistency(*map(torch.tensor, batch)).item() == pytest.approx(np.mean(terms))


@pytest.mark.parametrize(("cameras", "expected"), [([0, 1, 2], 0), ([1, 1, 1], AGENTS / 2)])
def test_lone_crops_and_equal_ones_keep_the_gradient_finite(cameras, expected):
    log_labels = torch.ones(3, AGENTS, requires_grad=True)
    loss = CameraConsistency(3, AGENTS)(log_labels, torch.tensor(cameras))
    loss.backward()
    assert loss.item() == pytest.approx(expected, rel=1e-2)
    assert log_labels.grad.isfinite().all()
