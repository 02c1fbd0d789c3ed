import pytest
import torch
from torch import nn
from torch.testing import assert_close

from mos_model.config import MixtureConfig
from mos_model.mixture import GATE_MOMENTUM, Mixture
from tests.mos_model.toy_head import run_alone, toy_blocks

WIDTH, DOMAIN = 4, 1


class MeanPool(nn.Module):
    def forward(self, tokens, domain):
        return tokens.mean(1) * (1 + domain)


def first_token(tokens):
    return tokens[:, 0]


def make_mixture(**options):
    """With a router that sends rows different ways."""
    mixture = Mixture(list(toy_blocks(WIDTH)), MeanPool(), WIDTH, MixtureConfig(**options), domains=2)
    nn.init.normal_(mixture.router.gate.weight, std=2)
    return mixture.eval()


def expert(mixture, kept, features):
    return mixture.pool(run_alone(mixture.blocks, kept, features, DOMAIN), DOMAIN)


@pytest.fixture
def features():
    return torch.randn(12, 3, WIDTH)


@pytest.mark.parametrize("top_k", [1, 2, 5])
def test_live_mixtures_and_their_gradients_are_equation_4(features, top_k):
    mixture = make_mixture(top_k=top_k)
    gates = mixture.router(first_token(features))
    assert len((gates > 0).flatten(0, 1).unique(dim=0)) > 2
    expected = sum(gates[:, :, m, None] * expert(mixture, kept, features) for m, kept in enumerate(mixture.submodules))
    mixed = torch.stack(mixture(features, first_token, DOMAIN, None))
    assert_close(mixed, expected)
    gradients = [torch.autograd.grad(x.square().mean(), list(mixture.parameters())) for x in (mixed, expected)]
    assert_close(*gradients, rtol=1e-4, atol=1e-4)


def test_fixed_routes_are_equation_4_without_the_router(features):
    mixture = make_mixture()
    del mixture.router
    routes = ({(0,): 0.25, (0, 2): 0.5}, {(0, 2): 0.125, (0, 1, 2): 0.75})
    mixed = mixture(features, first_token, DOMAIN, routes)
    assert [len(block.batch_sizes) for block in mixture.blocks] == [1, 1, 2]
    assert_close(mixed, [sum(gate * expert(mixture, kept, features) for kept, gate in t.items()) for t in routes])


def test_routes_keep_the_largest_mean_gates_and_the_weight_of_all():
    mixture = make_mixture()
    mixture.mean_gates[DOMAIN] = torch.tensor([[0.1, 0, 0, 0.2, 0, 0, 0.6], [0, 0.5, 0.25, 0, 0, 0, 0]])
    detection, identity = mixture.routes(DOMAIN)
    assert detection == pytest.approx({(0, 1): 0.225, (0, 1, 2): 0.675})
    assert identity == pytest.approx({(1,): 0.5, (2,): 0.25})


def test_only_training_moves_the_mean_gates_and_only_its_own_domains(features):
    mixture = make_mixture()
    expected = mixture.mean_gates.clone()
    mixture(features, first_token, DOMAIN, None)
    assert_close(mixture.mean_gates, expected)
    mixture.train()(features, first_token, DOMAIN, None)
    expected[DOMAIN] += GATE_MOMENTUM * (mixture.router(first_token(features)).mean(1) - expected[DOMAIN])
    assert_close(mixture.mean_gates, expected)


def test_a_plain_head_is_the_whole_head_for_both_tasks(features):
    mixture = make_mixture(plain=True)
    for routes in (None, mixture.routes(DOMAIN)):
        assert_close(mixture(features, first_token, DOMAIN, routes), 2 * [expert(mixture, (0, 1, 2), features)])
