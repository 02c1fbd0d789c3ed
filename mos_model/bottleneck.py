"""ResNet-50's stages, with a batch norm for each domain."""

from functools import partial

import torch.nn.functional as F
from torch import Tensor, nn

from mos_model.domain_norm import PerDomain
from mos_model.submodules import Reshaping

EXPANSION = 4


class _ConvNorm(nn.Module):
    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int, domains: int) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
        self.norm = PerDomain(partial(nn.BatchNorm2d, outputs), domains)

    def forward(self, maps: Tensor, domain: int) -> Tensor:
        return self.norm(self.conv(maps), domain)


class Bottleneck(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int, domains: int) -> None:
        super().__init__()
        self.narrow = _ConvNorm(inputs, width, 1, 1, domains)
        self.spatial = _ConvNorm(width, width, 3, stride, domains)
        self.widen = _ConvNorm(width, EXPANSION * width, 1, 1, domains)

    def forward(self, maps: Tensor, domain: int) -> Tensor:
        residual = self.widen(self.spatial(self.narrow(maps, domain).relu_(), domain).relu_(), domain)
        return (residual + self.skip(maps, domain)).relu_()

    def skip(self, maps: Tensor, domain: int) -> Tensor:
        return maps


class FirstBottleneck(Bottleneck, Reshaping):
    """It changes the map's shape, so dropping it leaves its projection shortcut."""

    def __init__(self, inputs: int, width: int, stride: int, domains: int) -> None:
        super().__init__(inputs, width, stride, domains)
        self.shortcut = _ConvNorm(inputs, EXPANSION * width, 1, stride, domains)

    def skip(self, maps: Tensor, domain: int) -> Tensor:
        return self.shortcut(maps, domain)

    def dropped(self, features: Tensor, domain: int) -> Tensor:
        return F.relu(self.skip(features, domain))


def bottlenecks(inputs: int, width: int, stride: int, depth: int, domains: int) -> list[nn.Module]:
    rest = (Bottleneck(EXPANSION * width, width, 1, domains) for _ in range(depth - 1))
    return [FirstBottleneck(inputs, width, stride, domains), *rest]


class Stage(nn.ModuleList):
    """Bottlenecks in sequence, which all domains share."""

    def forward(self, maps: Tensor) -> Tensor:
        for block in self:
            maps = block(maps, 0)
        return maps
