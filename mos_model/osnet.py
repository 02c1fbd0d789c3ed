"""OSNet (Zhou et al., ICCV 2019)."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mos_model.backbone import Backbone, Norm

STEM, WIDTHS = 64, (256, 384, 512)
STREAMS, NARROWING, GATE_REDUCTION = 4, 4, 16


def _pointwise(inputs: int, outputs: int, norm: Norm, *after: nn.Module) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 1, bias=False), norm(outputs), *after)


def _light(width: int, norm: Norm) -> nn.Sequential:
    depthwise = nn.Conv2d(width, width, 3, padding=1, groups=width, bias=False)
    return nn.Sequential(nn.Conv2d(width, width, 1, bias=False), depthwise, norm(width), nn.ReLU())


class OmniScaleBlock(nn.Module):
    """A bottleneck whose streams see 3, 5, 7 and 9 cells across. One gate, which they share, weighs their channels."""

    def __init__(self, inputs: int, outputs: int, norm: Norm) -> None:
        super().__init__()
        width = outputs // NARROWING
        hidden = width // GATE_REDUCTION
        self.narrow = _pointwise(inputs, width, norm, nn.ReLU())
        self.streams = nn.ModuleList(
            nn.Sequential(*(_light(width, norm) for _ in range(depth + 1))) for depth in range(STREAMS)
        )
        self.gate = nn.Sequential(nn.Conv2d(width, hidden, 1), nn.ReLU(), nn.Conv2d(hidden, width, 1), nn.Sigmoid())
        self.widen = _pointwise(width, outputs, norm)
        self.shortcut = nn.Identity() if inputs == outputs else _pointwise(inputs, outputs, norm)

    def forward(self, maps: Tensor) -> Tensor:
        narrow = self.narrow(maps)
        scales = [stream(narrow) for stream in self.streams]
        mixed = torch.stack([scale * self.gate(scale.mean((2, 3), keepdim=True)) for scale in scales]).sum(0)
        return F.relu(self.widen(mixed) + self.shortcut(maps))


def osnet(norm: Norm, scale: float = 1.0) -> Backbone:
    first, *widths = (round(scale * width) for width in (STEM, *WIDTHS))
    stem = nn.Sequential(nn.Conv2d(3, first, 7, 2, 3, bias=False), norm(first), nn.ReLU(), nn.MaxPool2d(3, 2, 1))
    stages = [
        nn.Sequential(OmniScaleBlock(inputs, width, norm), OmniScaleBlock(width, width, norm))
        for inputs, width in pairwise((first, *widths))
    ]
    transitions = [_pointwise(width, width, norm, nn.ReLU()) for width in widths]
    for transition in transitions[:-1]:
        transition.append(nn.AvgPool2d(2))
    head = nn.Sequential(nn.Linear(widths[-1], widths[-1]), nn.BatchNorm1d(widths[-1]), nn.ReLU())
    net = Backbone(stem, stages, transitions, head, widths)
    for layer in net.modules():
        if isinstance(layer, nn.Conv2d):
            nn.init.kaiming_normal_(layer.weight, mode="fan_out")
    return net
