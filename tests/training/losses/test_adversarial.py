import math

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from training.losses import adversarial
from training.losses.adversarial import Discriminators, Looks, task_balance


def test_the_balance_gives_the_two_values_of_daps_and_survives_any_ratio():
    sizes = (11206, 5704), (5704, 11206), (9, 9), (1, 10**6), (10**6, 1)
    assert [task_balance(*pair) for pair in sizes] == pytest.approx([0.021, 0.979, 0.5, 1, 0], abs=5e-4)


@pytest.mark.parametrize("is_source", [True, False])
def test_the_losses_equal_their_definitions_and_a_tenth_of_their_gradients_goes_on(is_source, monkeypatch):
    monkeypatch.setattr(adversarial, "REGION_HIDDEN", 8)
    torch.manual_seed(0)
    judges = Discriminators(3, 4, 5, balance=0.2).eval()
    for parameter in judges.parameters():
        nn.init.normal_(parameter, std=0.2)
    maps, first, second = (torch.randn(shape, requires_grad=True) for shape in ((2, 3, 2, 2), (3, 4), (3, 5)))
    pictures = [0, 1, 1]

    def error(chances):
        return sum(-(p if is_source else 1 - p).log() for p in chances.flatten()) / math.prod(chances.shape)

    def gap(chances):
        return sum((of_maps[n].mean() - p).abs() for n, p in zip(pictures, chances.flatten(), strict=True)) / 3

    of_maps = judges.of_maps(maps).sigmoid()
    of_first, of_second = judges.of_first(first).sigmoid(), judges.of_second(second).sigmoid()
    slow = {
        "image_alignment": (error(of_maps), -0.1),
        "instance_alignment": (0.2 * error(of_first) + 0.8 * error(of_second), -0.1),
        "consistency": (0.1 * (0.2 * gap(of_first) + 0.8 * gap(of_second)), 0.1),
    }
    fast = judges(Looks(maps, torch.tensor(pictures), first, second), is_source)
    for name, (loss, factor) in slow.items():
        assert_close(fast[name], loss)
        for inputs, share in (((maps, first, second), factor), (list(judges.parameters()), 1)):
            got, plain = (
                torch.autograd.grad(x, inputs, retain_graph=True, materialize_grads=True) for x in (fast[name], loss)
            )
            assert_close(got, tuple(share * gradient for gradient in plain), atol=1e-6, rtol=1e-4)
