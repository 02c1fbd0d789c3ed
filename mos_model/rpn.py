"""The region proposal network of Faster R-CNN (Ren et al., NeurIPS 2015), on one map."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torchvision.ops import nms

from mos_model.proposer import cell_centres
from mos_model.regions import ANCHOR_CODING, STRIDE, decode

SIZES, RATIOS = (32, 64, 128, 256, 512), (0.5, 1.0, 2.0)
OVERLAP = 0.7
TRAINING_CANDIDATES, TRAINING_PROPOSALS, CANDIDATES = 12_000, 2_000, 6_000
"""Candidates are the anchors that enter non-maximum suppression."""


class Proposals(NamedTuple):
    boxes: list[Tensor]
    """For each scene, the likeliest first. They carry no gradient."""
    extents: Tensor
    """(scenes, 2): each scene's width and height, without its padding."""
    anchors: Tensor
    logits: Tensor
    """(scenes, anchors)."""
    deltas: Tensor
    """(scenes, anchors, 4)."""


class RegionProposer(nn.Module):
    corners: Tensor

    def __init__(self, width: int, proposals: int) -> None:
        super().__init__()
        self.proposals = proposals
        half = torch.tensor([[size / ratio**0.5, size * ratio**0.5] for ratio in RATIOS for size in SIZES]) / 2
        self.register_buffer("corners", torch.cat([-half, half], 1), persistent=False)
        self.hidden = nn.Conv2d(width, width, 3, padding=1)
        self.objectness = nn.Conv2d(width, len(half), 1)
        self.regressor = nn.Conv2d(width, 4 * len(half), 1)
        for name, parameter in self.named_parameters():
            nn.init.normal_(parameter, std=0.01 if name.endswith("weight") else 0)

    def forward(self, maps: Tensor, extents: Tensor) -> Proposals:
        hidden = self.hidden(maps).relu_()
        grid = self.objectness(hidden).float()
        logits = grid.permute(0, 2, 3, 1).flatten(1)
        deltas = self.regressor(hidden).float().permute(0, 2, 3, 1).reshape(grid.shape[0], -1, 4)
        centres = STRIDE * cell_centres(grid[0, 0].detach().contiguous())
        anchors = (centres.repeat(1, 2)[:, None] + self.corners).view(-1, 4)
        candidates, kept = (TRAINING_CANDIDATES, TRAINING_PROPOSALS) if self.training else (CANDIDATES, self.proposals)
        boxes = []
        for scene in range(len(extents)):
            scores, best = (ranked[:candidates] for ranked in logits[scene].detach().sort(descending=True))
            moved = decode(deltas[scene][best], anchors[best], ANCHOR_CODING, extents[scene])
            boxes.append(moved[nms(moved, scores.sigmoid(), OVERLAP)[:kept]])
        return Proposals(boxes, extents, anchors, logits, deltas)
