"""How the `paper` preset is trained. The defaults are the paper's."""

import math
from dataclasses import dataclass

import torch

from training.losses.two_stage import REGIONS
from training.objectives.base import ParameterGroup

EPOCHS, SLOW_FROM_EPOCH = 20, 16
FIRST_RATE, SLOW_RATE = 0.001, 0.1
MOMENTUM, DECAY = 0.9, 5e-4


@dataclass(frozen=True)
class Recipe:
    steps: int | None = None
    batch: int = 4
    accumulate: int | None = None
    """The passes that a batch is split into."""
    regions: int = REGIONS
    """Sampled from each scene, for each head."""
    frozen: int = 0
    """How many of res2 to res4 keep their weights and statistics. The stem always keeps its weights."""
    rate: float = 0.0024

    def steps_for(self, scenes: int) -> int:
        return self.steps or EPOCHS * math.ceil(scenes / self.batch)

    def parts_on(self, device: torch.device) -> int:
        """By default a GPU takes the batch whole, and a CPU one scene at a time."""
        return min(self.accumulate or (1 if device.type == "cuda" else self.batch), self.batch)


def sgd(groups: list[ParameterGroup]) -> torch.optim.Optimizer:
    return torch.optim.SGD(groups, momentum=MOMENTUM)


def stepped_rate(step: int, steps: int) -> float:
    """A linear rise across the first of twenty epochs, and a tenth for the last four."""
    epoch = EPOCHS * step / steps
    if epoch < 1:
        return FIRST_RATE + (1 - FIRST_RATE) * epoch
    return 1.0 if epoch < SLOW_FROM_EPOCH else SLOW_RATE
