"""The `compact` proposer: a dense one-class detector on ResNet-18."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchvision.models import resnet18

from mos_model.config import ProposerConfig
from mos_model.domain_norm import ColourNorm

STRIDES = (8, 16, 32)
PRIOR_PROBABILITY = 0.01
PRIOR_BOX = (2.0, 5.0)
"""Width and height, in strides."""
LARGEST_LOG_SIZE = 5.0


def _conv(inputs: int, outputs: int, kernel: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(True)
    )


def cell_centres(grid: Tensor) -> Tensor:
    """(x, y) of each cell of a (height, width) map, in cells, row by row."""
    ones = torch.ones_like(grid)  # made from the map itself, so that a traced graph fixes neither size nor device
    return torch.stack([ones.cumsum(1), ones.cumsum(0)], -1).view(-1, 2) - 0.5


class Proposer(nn.Module):
    def __init__(self, config: ProposerConfig) -> None:
        super().__init__()
        self.config = config
        width = config.pyramid_width
        self.colour = ColourNorm()
        net = resnet18()
        self.stem = nn.Sequential(net.conv1, net.bn1, net.relu, net.maxpool, net.layer1)
        self.stages = nn.ModuleList([net.layer2, net.layer3, net.layer4])
        self.laterals = nn.ModuleList(_conv(channels, width, 1) for channels in (128, 256, 512))
        self.fusions = nn.ModuleList(_conv(width, width, 3) for _ in STRIDES)
        self.towers = nn.ModuleList(_conv(width, width, 3) for _ in STRIDES)
        self.outputs = nn.ModuleList(self._output(width) for _ in STRIDES)

    @staticmethod
    def _output(width: int) -> nn.Conv2d:
        """Per cell: the logit, the centre's offset and the log size, the last two in strides."""
        conv = nn.Conv2d(width, 5, 3, padding=1)
        nn.init.normal_(conv.weight, std=0.005)
        logit = math.log(PRIOR_PROBABILITY / (1 - PRIOR_PROBABILITY))
        conv.bias = nn.Parameter(torch.tensor([logit, 0, 0, *map(math.log, PRIOR_BOX)]))
        return conv

    def forward(self, scenes: Tensor) -> tuple[Tensor, Tensor]:
        """(n, height, width, 3) RGB bytes, sides multiples of 32, to logits (n, cells) and boxes (n, cells, 4)."""
        maps = [self.stem(self.colour(scenes))]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        levels: list[Tensor] = []
        for level in reversed(range(len(STRIDES))):
            x = self.laterals[level](maps[level + 1])
            if levels:
                x = x + F.interpolate(levels[0], scale_factor=2.0)
            levels.insert(0, self.fusions[level](x))

        logits, boxes = [], []
        for x, tower, output, stride in zip(levels, self.towers, self.outputs, STRIDES, strict=True):
            grid = output(tower(x)).float()
            cells = grid.flatten(2).transpose(1, 2)
            centres = cell_centres(grid[0, 0]) + cells[..., 1:3]
            half = cells[..., 3:].clamp(max=LARGEST_LOG_SIZE).exp() / 2
            logits.append(cells[..., 0])
            boxes.append(stride * torch.cat([centres - half, centres + half], -1))
        return torch.cat(logits, 1), torch.cat(boxes, 1)
