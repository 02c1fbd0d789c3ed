"""The batch-hard triplet loss (Hermans et al. 2017)."""

import torch
import torch.nn.functional as F
from torch import Tensor


def batch_hard_triplet(features: Tensor, people: Tensor, margin: float | None = None) -> Tensor:
    """Each row against its farthest positive and its nearest negative, by Euclidean distance.

    Without a `margin`, the hinge is a soft one.
    """
    squares = features.square().sum(1)
    distances = (squares[:, None] + squares - 2 * features @ features.T).clamp(min=1e-6).sqrt()
    same = people[:, None] == people
    farthest = distances.masked_fill(~same, 0).amax(1)
    nearest = distances.masked_fill(same, torch.inf).amin(1)
    gaps = farthest - nearest
    return (F.softplus(gaps) if margin is None else F.relu(gaps + margin)).mean()
