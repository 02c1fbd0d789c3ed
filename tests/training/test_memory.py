import math

import numpy as np
import pytest
import torch
from hypothesis import given

from tests.properties import quick, seeds, unit_rows
from training.memory import ALONE, Memory


def filled(rng, groups):
    rows, memory = unit_rows(rng, len(groups), 5), Memory(5)
    memory.fill(3 * torch.tensor(rows), torch.tensor(groups))
    return rows, memory


@quick
@given(seeds)
def test_the_loss_is_the_cross_entropy_over_the_groups_mean_similarities(seed):
    rng = np.random.default_rng(seed)
    groups = rng.choice([ALONE, 0, 2, 7], 9)
    rows, memory = filled(rng, groups)
    vectors, named = unit_rows(rng, 6, 5), np.append(rng.integers(-1, 9, 5), 0)
    classes = {tuple(np.flatnonzero(groups == g)) if g != ALONE else (r,) for r, g in enumerate(groups)}
    terms = []
    for vector, row in zip(vectors, named, strict=True):
        scores = {members: math.exp(np.mean([vector @ rows[r] / 0.05 for r in members])) for members in classes}
        terms += [-math.log(score / sum(scores.values())) for members, score in scores.items() if row in members]
    assert memory(torch.tensor(vectors), torch.tensor(named)).item() == pytest.approx(np.mean(terms), abs=1e-4)


@quick
@given(seeds)
def test_an_update_moves_the_named_rows_in_turn_and_no_hard_case(seed):
    rng = np.random.default_rng(seed)
    rows, memory = filled(rng, [0, 0, 1, ALONE, ALONE])
    vectors, named = unit_rows(rng, 10, 5), rng.integers(-1, 4, 10)
    memory.update(torch.tensor(vectors), torch.tensor(named))
    for vector, row in zip(vectors[named >= 0], named[named >= 0], strict=True):
        moved = 0.2 * rows[row] + 0.8 * vector
        rows[row] = moved / np.linalg.norm(moved)
    np.testing.assert_allclose(memory.vectors, rows, atol=1e-5)


def test_an_update_before_the_backward_leaves_the_gradient_alone():
    gradients = []
    for early in (False, True):
        rng = np.random.default_rng(0)
        _, memory = filled(rng, [0, 0, 1])
        vectors, rows = torch.tensor(unit_rows(rng, 2, 5), requires_grad=True), torch.tensor([0, 2])
        loss = memory(vectors, rows)
        if early:
            memory.update(vectors, rows)
        gradients += torch.autograd.grad(loss, vectors)
    assert torch.equal(*gradients)
    assert gradients[0].any()
    assert not memory.vectors.requires_grad


@pytest.mark.parametrize(("groups", "rows"), [([0, 1], [-1, -1]), ([0, 1], []), ([], [-1])])
def test_nobody_known_costs_exactly_nothing(groups, rows):
    _, memory = filled(np.random.default_rng(0), np.array(groups, int))
    vectors, rows = torch.ones(len(rows), 5, requires_grad=True), torch.tensor(rows, dtype=torch.long)
    loss = memory(vectors, rows)
    loss.backward()
    memory.update(vectors, rows)
    assert loss == 0
    assert not vectors.grad.any()


def test_a_new_memory_loads_one_of_any_size():
    _, memory = filled(np.random.default_rng(0), [4, 4, ALONE])
    owner = torch.nn.Sequential(Memory(5))
    owner.load_state_dict(torch.nn.Sequential(memory).state_dict())
    assert torch.equal(owner[0].logits(memory.vectors), memory.logits(memory.vectors))
