"""The settings of a MoS run. The defaults are DAPS's and the paper's."""

import math
from dataclasses import dataclass

from training.losses.alignment import NEGATIVES
from training.paper_recipe import EPOCHS
from training.pseudo_boxes import Thresholds

DOUBTFUL = 0.8


@dataclass(frozen=True)
class Direction:
    """What DAPS sets differently in its two experiments."""

    start_epoch: int
    """The first with pseudo boxes."""
    thresholds: Thresholds
    identity_weight: float
    """On the site."""


SMALLER_SITE = Direction(8, Thresholds(0.98, DOUBTFUL, 0.5), 0.1)
"""CUHK-SYSU → PRW."""
LARGER_SITE = Direction(3, Thresholds(0.95, DOUBTFUL, 0.3), 0.5)
"""PRW → CUHK-SYSU."""


@dataclass(frozen=True)
class Plan:
    steps: int
    epoch_steps: int
    """Between two labellings of the site."""
    batch: int
    """Scenes of each domain."""
    parts: int
    direction: Direction
    balance: float
    negatives: int = NEGATIVES
    counterparts: bool = True
    live_routes: bool = False

    @property
    def start(self) -> float:
        """The progress at which self-training begins. However short a run is, its last step has it."""
        return min(self.direction.start_epoch / EPOCHS, (self.steps - 1) / self.steps)


def lengths(source_scenes: int, site_scenes: int, batch: int, steps: int | None) -> tuple[int, int]:
    """The steps of a run and of an epoch, which ends with the shorter side.

    It takes at least half of the site, so that labelling never costs more than the training does.
    """
    epoch = math.ceil(max(min(source_scenes, site_scenes), site_scenes / 2) / batch)
    return (steps, max(epoch, steps // EPOCHS)) if steps else (EPOCHS * epoch, epoch)
