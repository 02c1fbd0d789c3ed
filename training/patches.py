"""Training a transformer on a part of each crop's patches."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

KEPT_PATCHES = 0.6
"""Dropping the rest makes a step that much cheaper, and hides parts of a person as an occlusion does."""


def drop_patches(_: nn.Module, __: object, tokens: Tensor) -> Tensor:
    """A forward hook for the tokeniser."""
    lots = F.pad(torch.rand(len(tokens), tokens.shape[1] - 1), (1, 0), value=-1)  # the class token stays first
    kept = lots.argsort(1)[:, : 1 + round(KEPT_PATCHES * (tokens.shape[1] - 1))]
    return tokens.take_along_dim(kept[..., None].to(tokens.device), 1)
