"""Holding a model to what it knew: tomorrow's visitors are not today's."""

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

PRIOR_PEOPLE = 30


def site_share(people: int) -> float:
    """How far to go from the old weights to the trained ones."""
    return people / (people + PRIOR_PEOPLE)


@torch.no_grad()
def interpolate(module: nn.Module, old: dict[str, Tensor], share: float) -> None:
    """WiSE-FT (Wortsman et al. 2022): keep `share` of each weight's change."""
    for name, tensor in module.state_dict().items():
        if tensor.is_floating_point():
            tensor.copy_(old[name].to(tensor).lerp(tensor, share))


class LowRank(nn.Module):
    """LoRA (Hu et al. 2022): a matrix stays, and a product of two thin ones is added to it."""

    def __init__(self, weight: Tensor, rank: int) -> None:
        super().__init__()
        self.down = nn.Parameter(torch.randn(rank, weight.shape[1]).to(weight) / rank**0.5)
        self.up = nn.Parameter(weight.new_zeros(len(weight), rank))

    def forward(self, weight: Tensor) -> Tensor:
        return weight + (self.up @ self.down).to(weight)


def restrict_rank(module: nn.Module, rank: int) -> None:
    for layer in [layer for layer in module.modules() if isinstance(layer, nn.Linear)]:
        parametrize.register_parametrization(layer, "weight", LowRank(layer.weight.requires_grad_(False), rank))


def merge_updates(module: nn.Module) -> None:
    for layer in [layer for layer in module.modules() if parametrize.is_parametrized(layer)]:
        parametrize.remove_parametrizations(layer, "weight")
