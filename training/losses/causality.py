"""SNR's dual causality loss (Jin et al., CVPR 2020)."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from mos_model.snr import Restitution

EARLY_WEIGHT, LATE_WEIGHT, LATE_STAGES = 0.1, 0.5, 2


def causality_loss(restitutions: Sequence[Restitution], positives: Tensor, negatives: Tensor) -> Tensor:
    """Over an embedder's SNR modules, of which the last two weigh more."""
    weights = [EARLY_WEIGHT] * (len(restitutions) - LATE_STAGES) + [LATE_WEIGHT] * LATE_STAGES
    losses = [
        weight * dual_causality(r, positives, negatives) for weight, r in zip(weights, restitutions, strict=False)
    ]
    return torch.stack(losses).sum()


def dual_causality(restitution: Restitution, positives: Tensor, negatives: Tensor) -> Tensor:
    """What is restored must tell people apart better than the normalised map does, and what is rejected, worse.

    Row i is an anchor, with the rows `positives[i]` and `negatives[i]`. The normalised map has the same mean for every
    crop, so its distances are zero. They are left out: computed, they are rounding noise with an enormous gradient.
    """
    useful, rejected = (_gaps(pooled, positives, negatives) for pooled in restitution)
    return F.softplus(torch.cat([useful, -rejected])).sum(0).mean()


def _gaps(pooled: Tensor, positives: Tensor, negatives: Tensor) -> Tensor:
    """(2, n): the distance to the positive, and minus that to the negative. A distance is (1 − cosine) / 2."""
    unit = F.normalize(pooled, dim=1)
    near, far = ((1 - (unit * unit.index_select(0, rows)).sum(1)) / 2 for rows in (positives, negatives))
    return torch.stack([near, -far])
