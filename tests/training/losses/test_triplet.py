import math

import numpy as np
import pytest
import torch
from hypothesis import given

from tests.properties import quick, seeds
from training.losses.triplet import batch_hard_triplet


@quick
@given(seeds)
def test_the_loss_equals_a_search_through_every_triplet(seed):
    rng = np.random.default_rng(seed)
    features, people = rng.normal(size=(9, 4)), rng.permutation([0, 0, 1, 1, 1, 5, 5, 5, 5])
    worst = [
        max(
            math.dist(anchor, positive) - math.dist(anchor, negative)
            for positive in features[people == person]
            for negative in features[people != person]
        )
        for anchor, person in zip(features, people, strict=True)
    ]
    loss = batch_hard_triplet(torch.tensor(features), torch.tensor(people))
    assert loss.item() == pytest.approx(np.log1p(np.exp(worst)).mean())
    hinged = batch_hard_triplet(torch.tensor(features), torch.tensor(people), margin=0.3)
    assert hinged.item() == pytest.approx(np.mean([max(gap + 0.3, 0) for gap in worst]))


@pytest.mark.parametrize(("people", "expected"), [([0, 0, 1, 1], math.log(2)), ([3, 3, 3, 3], 0)])
def test_equal_rows_and_a_lone_person_keep_the_gradient_finite(people, expected):
    features = torch.ones(4, 3, requires_grad=True)
    loss = batch_hard_triplet(features, torch.tensor(people))
    loss.backward()
    assert loss.item() == pytest.approx(expected)
    assert features.grad.isfinite().all()
