import math

import numpy as np
import pytest
import torch
from hypothesis import given

from tests.properties import quick, seeds, unit_rows
from training.losses.alignment import Negatives, contrastive_alignment


@quick
@given(seeds)
def test_it_equals_equation_7(seed):
    rng = np.random.default_rng(seed)
    anchors, partners, others = (unit_rows(rng, count, 4) for count in (3, 3, 5))
    terms = []
    for anchor, partner in zip(anchors, partners, strict=True):
        positive = math.exp(anchor @ partner / 0.07)
        terms.append(-math.log(positive / (positive + sum(math.exp(anchor @ other / 0.07) for other in others))))
    loss = contrastive_alignment(*(torch.tensor(2 * x) for x in (anchors, partners, others)))
    assert loss.item() == pytest.approx(np.mean(terms), abs=1e-4)


@pytest.mark.parametrize(("negatives", "used"), [(16, 16), (256, 40)])
def test_the_gradient_reaches_both_sides_and_as_many_negatives_as_were_asked(negatives, used):
    torch.manual_seed(0)
    sides = [torch.randn(count, 8, requires_grad=True) for count in (3, 3, 40)]
    contrastive_alignment(*sides, negatives).backward()
    assert [int(side.grad.any(1).sum()) for side in sides] == [3, 3, used]


@pytest.mark.parametrize(("anchors", "others"), [(0, 3), (3, 0)])
def test_an_empty_side_costs_nothing(anchors, others):
    assert contrastive_alignment(torch.ones(anchors, 4), torch.ones(anchors, 4), torch.ones(others, 4)) == 0


def test_the_latest_earlier_vectors_make_up_a_small_pass_and_leave_a_large_one_alone():
    negatives = Negatives(3, 1)
    passes = [[1.0, 2.0], [3.0, 4.0], [5.0], [6.0, 7.0, 8.0, 9.0]]
    given = [negatives(torch.tensor(one)[:, None])[:, 0].tolist() for one in passes]
    assert given == [[1, 2], [3, 4, 1], [5, 3, 4], [6, 7, 8, 9]]
