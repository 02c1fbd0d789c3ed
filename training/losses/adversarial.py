"""DAPS's adversarial alignment (Li et al. 2022): of maps, of regions for each task, and of the two with each other."""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

INTO_FEATURES = 0.1
"""The share of a discriminator's gradient that goes on into the network."""
CONSISTENCY_WEIGHT = 0.1
MAP_HIDDEN, REGION_HIDDEN, DROPOUT = 512, 1024, 0.5


class Looks(NamedTuple):
    """What the discriminators see of one domain."""

    maps: Tensor
    """(pictures, channels, rows, columns), from the trunk."""
    pictures: Tensor
    """(regions,): the map that each region is from."""
    first: Tensor
    """(regions, channels): what detection reads."""
    second: Tensor
    """(regions, channels), of unit length: the identity vector in DAPS, and the detection vector in MoS."""


def task_balance(source_scenes: int, site_scenes: int) -> float:
    """The task-sensitive weight λ of detection's discriminator. The other one gets the rest."""
    excess = max(source_scenes, site_scenes) / min(source_scenes, site_scenes) - 1
    return (1 + math.tanh(math.copysign(4 * excess, site_scenes - source_scenes) / 2)) / 2  # a sigmoid


class Discriminators(nn.Module):
    def __init__(self, map_width: int, first_width: int, second_width: int, balance: float) -> None:
        super().__init__()
        self.balance = balance
        self.of_maps = nn.Sequential(
            _started(nn.Conv2d(map_width, MAP_HIDDEN, 1), 0.001),
            nn.ReLU(),
            _started(nn.Conv2d(MAP_HIDDEN, 1, 1), 0.001),
        )
        self.of_first, self.of_second = _of_regions(first_width), _of_regions(second_width)

    def forward(self, looks: Looks, is_source: bool) -> dict[str, Tensor]:
        """One domain's weighted losses. The network learns to fool the discriminators, and to make them agree."""

        def error(logits: Tensor) -> Tensor:
            return F.binary_cross_entropy_with_logits(logits, torch.full_like(logits, is_source))

        def balanced(first: Tensor, second: Tensor) -> Tensor:
            return self.balance * first + (1 - self.balance) * second

        maps, *regions = self._logits(looks, -INTO_FEATURES)
        losses = {"image_alignment": error(maps), "instance_alignment": balanced(*map(error, regions))}
        maps, *regions = (logits.sigmoid() for logits in self._logits(looks, INTO_FEATURES))
        gaps = ((maps.mean(1)[looks.pictures] - own[:, 0]).abs().mean() for own in regions)
        return losses | {"consistency": CONSISTENCY_WEIGHT * balanced(*gaps)}

    def _logits(self, looks: Looks, gradient: float) -> list[Tensor]:
        pairs = (self.of_maps, looks.maps), (self.of_first, looks.first), (self.of_second, looks.second)
        return [judge(x.detach() + gradient * (x - x.detach())).float().flatten(1) for judge, x in pairs]


def _of_regions(width: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for inputs in (width, REGION_HIDDEN):
        layers += [_started(nn.Linear(inputs, REGION_HIDDEN), 0.01), nn.ReLU(), nn.Dropout(DROPOUT)]
    return nn.Sequential(*layers, _started(nn.Linear(REGION_HIDDEN, 1), 0.05))


def _started(layer: nn.Module, spread: float) -> nn.Module:
    for name, parameter in layer.named_parameters():
        nn.init.normal_(parameter, std=spread if name == "weight" else 0)
    return layer
