import math

import numpy as np
import pytest
import torch
from hypothesis import given

from tests.properties import quick, seeds, unit_rows
from training.losses.agents import agent_loss, joint_embedding_loss


def draw(seed):
    """In four dimensions, some crops have close agents and some have none."""
    rng = np.random.default_rng(seed)
    return unit_rows(rng, 6, 4), rng.integers(0, 5, 6), unit_rows(rng, 7, 4), unit_rows(rng, 5, 4)


@quick
@given(seeds)
def test_the_agent_loss_is_the_cross_entropy_of_scaled_cosines(seed):
    source, people, _, agents = draw(seed)
    wanted = [
        -math.log(math.exp(30 * crop @ agents[person]) / sum(math.exp(30 * crop @ agent) for agent in agents))
        for crop, person in zip(source, people, strict=True)
    ]
    assert agent_loss(*map(torch.tensor, (source, people, agents))).item() == pytest.approx(np.mean(wanted))


@quick
@given(seeds)
def test_the_joint_embedding_loss_equals_its_terms_listed_one_by_one(seed):
    source, people, site, agents = drawn = draw(seed)
    terms = [math.dist(crop, agents[person]) ** 2 for crop, person in zip(source, people, strict=True)]
    for crop, person in [*zip(source, people, strict=True), *((crop, None) for crop in site)]:
        others = [math.dist(crop, agent) ** 2 for number, agent in enumerate(agents) if number != person]
        if close := [1 - distance for distance in others if distance < 1]:
            terms.append(np.mean(close))
    assert joint_embedding_loss(*map(torch.tensor, drawn)).item() == pytest.approx(np.mean(terms))


def test_only_the_agent_loss_moves_the_agents():
    source, people, site, agents = map(torch.tensor, draw(0))
    joint_embedding_loss(source, people, site.requires_grad_(), agents.requires_grad_()).backward()
    assert agents.grad is None
    assert site.grad.any()
    agent_loss(source, people, agents).backward()
    assert agents.grad.any()
