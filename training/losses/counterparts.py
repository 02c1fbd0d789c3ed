"""MoS Eqs. 5 and 6: a sample as the other domain would have shown it.

They apply to the pooled identity mixture, since pooling commutes with a shift and a scale of each channel.
"""

from collections.abc import Callable
from contextlib import ExitStack
from typing import NamedTuple

import torch
from torch import Tensor, nn

MOMENTUM, EPSILON = 0.1, 1e-5


class Moments(NamedTuple):
    """Of one domain's features, for each channel."""

    mean: Tensor
    deviation: Tensor


def counterparts(features: Tensor, own: Moments, other: Moments) -> Tensor:
    """(n, channels). The other direction is the same call, with the moments exchanged."""
    normalised = (features - own.mean) / own.deviation.clamp(min=EPSILON)  # Eq. 5
    return other.deviation * normalised + other.mean  # Eq. 6


class RunningMoments(nn.Module):
    """One domain's moments, followed as a batch norm follows them. They take no gradient."""

    mean: Tensor
    variance: Tensor
    batches: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(channels))
        self.register_buffer("variance", torch.ones(channels))
        self.register_buffer("batches", torch.tensor(0))

    def forward(self, features: Tensor) -> Moments:
        """Take in a batch, and return the moments so far. The first batches count equally, so none is the start's."""
        if len(features) > 1:
            variance, mean = torch.var_mean(features.detach().float(), 0)
            self.batches += 1
            rate = (1 / self.batches).clamp(min=MOMENTUM)
            self.mean, self.variance = self.mean.lerp(mean, rate), self.variance.lerp(variance, rate)
        return Moments(self.mean, (self.variance + EPSILON).sqrt())


def embed_pairs(
    embed: Callable[[Tensor], Tensor], owner: nn.Module, anchors: Tensor, partners: Tensor, learn: bool = True
) -> tuple[Tensor, Tensor]:
    """`embed` of the anchors, and of their counterparts with the anchors' batch statistics.

    Their own would undo Eq. 6. `owner` holds the batch norms that `embed` calls. These learn from the anchors alone,
    and without `learn` from nothing.
    """
    norms = [layer for layer in owner.modules() if isinstance(layer, nn.BatchNorm1d) and layer.training]
    seen: dict[nn.Module, Tensor] = {}

    def as_anchors(norm: nn.BatchNorm1d, inputs: tuple[Tensor], _: Tensor) -> Tensor:
        variance, mean = torch.var_mean(seen.setdefault(norm, inputs[0].float()), 0, correction=0)
        norm.eval()
        return (inputs[0] - mean) * (variance + norm.eps).rsqrt() * norm.weight + norm.bias

    with ExitStack() as stack:
        for norm in norms:
            stack.enter_context(norm.train(learn).register_forward_hook(as_anchors))
            stack.callback(norm.train)
        return embed(anchors), embed(partners)
