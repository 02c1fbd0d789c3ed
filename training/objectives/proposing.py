"""Training the proposer on boxes."""

from typing import Self

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from mos_model.compact import Ranges
from mos_model.proposer import STRIDES, Proposer, cell_centres
from training.calibration import activation_ranges
from training.data.scene_batches import ScenePool, Window, draw_window
from training.losses.dense import dense_losses
from training.objectives.base import Objective, ParameterGroup, groups

BACKBONE_RATE, HEAD_RATE, DECAY = 6e-4, 2e-3, 0.05


class Proposing(Objective[list[Window]]):
    cells: Tensor

    def __init__(self, proposer: Proposer, scenes: ScenePool, batch: int = 16) -> None:
        super().__init__()
        self.proposer = proposer.to(memory_format=torch.channels_last)
        self.proposer.stem.requires_grad_(False)
        self.scenes, self.batch = scenes, batch
        side = proposer.config.window
        cells = [stride * cell_centres(torch.empty(side // stride, side // stride)) for stride in STRIDES]
        self.register_buffer("cells", torch.cat(cells), persistent=False)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.proposer.stem.eval()
        return self

    def parameter_groups(self) -> list[ParameterGroup]:
        head = [p for name, p in self.proposer.named_parameters() if not name.startswith(("stem", "stages"))]
        return groups(self.proposer.stages.parameters(), BACKBONE_RATE, DECAY) + groups(head, HEAD_RATE, DECAY)

    def draw(self, rng: Generator) -> list[Window]:
        return [draw_window(self.scenes, self.proposer.config.window, rng) for _ in range(self.batch)]

    def losses(self, batch: list[Window], progress: float) -> dict[str, Tensor]:
        logits, boxes = self._propose(batch)
        people = [torch.from_numpy(window.people).float() for window in batch]
        ignored = [torch.from_numpy(window.ignored).float() for window in batch]
        return dense_losses(logits, boxes, self.cells, people, ignored)

    def finish(self, rng: Generator) -> Ranges:
        with activation_ranges(self.proposer) as ranges:
            self._propose(self.draw(rng))
        return ranges

    def _propose(self, batch: list[Window]) -> tuple[Tensor, Tensor]:
        return self.proposer(torch.from_numpy(np.stack([window.pixels for window in batch])).to(self.cells.device))
