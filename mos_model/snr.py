"""Style Normalization and Restitution (Jin et al., CVPR 2020): a module that follows any stage of an embedder."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

REDUCTION = 16
EPSILON = 1e-5


class Restitution(NamedTuple):
    """What the causality loss compares: two maps, each averaged over its positions to (n, channels)."""

    useful: Tensor
    """The normalised map plus the share of the residual that the gate lets through: the module's output."""
    rejected: Tensor
    """The normalised map plus the rest of the residual."""

    def first(self, rows: int) -> "Restitution":
        return Restitution(self.useful[:rows], self.rejected[:rows])


class SNR(nn.Module):
    """Instance norm removes a crop's style, and a gate on each channel gives back the part that tells who it is."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.scale = nn.Parameter(torch.ones(channels))
        self.shift = nn.Parameter(torch.zeros(channels))
        hidden = max(channels // REDUCTION, 1)
        self.gate = nn.Sequential(nn.Linear(channels, hidden), nn.ReLU(), nn.Linear(hidden, channels), nn.Sigmoid())

    def forward(self, maps: Tensor) -> tuple[Tensor, Restitution]:
        """`maps` is (n, channels, ...), with one or more axes of positions: rows and columns, or tokens."""
        positions = list(range(2, maps.dim()))
        exact = maps.to(self.scale.dtype)
        variance, mean = torch.var_mean(exact, positions, correction=0)
        # A normalised map's mean is `shift`, whatever the crop, so neither that map nor the residual is ever built.
        residual = mean - self.shift
        gate = self.gate(residual).type_as(mean)
        useful, rejected = self.shift + gate * residual, self.shift + (1 - gate) * residual
        gain = gate + (1 - gate) * self.scale * (variance + EPSILON).rsqrt()
        spread = (..., *[None] * len(positions))
        restored = torch.addcmul((useful - gain * mean)[spread], exact, gain[spread])
        return restored.type_as(maps), Restitution(useful, rejected)
