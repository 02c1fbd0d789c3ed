"""Normalisation per domain, and the colour normalisation that every graph starts with."""

from collections.abc import Callable

import torch
from torch import Tensor, nn


class PerDomain(nn.Module):
    """One whole normalisation layer, statistics and affine, for each domain."""

    def __init__(self, make: Callable[[], nn.Module], domains: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(make() for _ in range(domains))

    def forward(self, x: Tensor, domain: int) -> Tensor:
        return self.layers[domain](x)


class ColourNorm(nn.Module):
    """(n, height, width, 3) RGB bytes to (n, 3, height, width) floats, by ImageNet's statistics."""

    mean: Tensor
    scale: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", 255 * torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1))
        self.register_buffer("scale", 1 / (255 * torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1)))

    def forward(self, pictures: Tensor) -> Tensor:
        return (pictures.permute(0, 3, 1, 2).to(self.mean.dtype) - self.mean) * self.scale
