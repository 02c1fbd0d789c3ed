"""MAR's losses on unlabelled crops (Yu et al., CVPR 2019), which are described by their likeness to source people.

Vectors and agents are of unit length. No shape here depends on a value, so a GPU is never waited for.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from training.losses.agents import agent_logits

LABEL_RATE, THRESHOLD_RATE = 0.1, 0.1
NO_POSITIVES, NO_NEGATIVES = 1.0, 0.5
"""What stands for the mean similarity of a kind of pair, when none is mined."""
CENTRE_CROPS = 10_000
"""The cross-camera averages follow about this many crops."""
LEAST_VARIANCE = 1e-12


def log_multilabels(vectors: Tensor, agents: Tensor) -> Tensor:
    """(n, agents): the logarithm of each crop's soft multilabel."""
    return agent_logits(vectors, agents.detach()).log_softmax(1)


class Mining(nn.Module):
    """L_MDL. Of the pairs that look most alike, those whose multilabels agree are one person, and the rest are not."""

    labels: Tensor
    """Each crop's moving average. Zeros until it is first seen."""
    threshold: Tensor

    def __init__(self, crops: int, agents: int, share: float) -> None:
        super().__init__()
        self.share = share
        self.register_buffer("labels", torch.zeros(crops, agents))
        self.register_buffer("threshold", torch.ones(()))

    def start(self, labels: Tensor) -> None:
        """From the multilabels of many crops."""
        self.threshold.copy_(self._quantile(_agreements(labels)))

    def forward(self, vectors: Tensor, labels: Tensor, rows: Tensor) -> Tensor:
        """`rows` are the crops' numbers, all different."""
        with torch.no_grad():
            known = self.labels[rows]
            self.labels[rows] = labels = torch.where(known.any(1, keepdim=True), known.lerp(labels, LABEL_RATE), labels)
            agreements = _agreements(labels)
        first, second = torch.triu_indices(len(rows), len(rows), 1, device=rows.device)
        distances = (2 - 2 * vectors @ vectors.T).flatten().index_select(0, first * len(rows) + second)
        closest, mined = distances.topk(self._mined(len(distances)), largest=False)
        similarities, same = (-closest).exp(), agreements[mined] > self.threshold
        positive, negative = _mean(similarities, same, NO_POSITIVES), _mean(similarities, ~same, NO_NEGATIVES)
        self.threshold.lerp_(self._quantile(agreements), THRESHOLD_RATE)
        return -(positive / (positive + negative)).log()

    def _mined(self, pairs: int) -> int:
        return max(int(self.share * pairs), 1)

    def _quantile(self, agreements: Tensor) -> Tensor:
        return agreements.topk(self._mined(len(agreements))).values[-1]


def _agreements(labels: Tensor) -> Tensor:
    """Of each pair, in the order of `triu_indices`."""
    return 1 - F.pdist(labels, 1) / 2


def _mean(values: Tensor, chosen: Tensor, otherwise: float) -> Tensor:
    return torch.where(chosen.any(), (values * chosen).sum() / chosen.sum().clamp(min=1), otherwise)


class CameraConsistency(nn.Module):
    """L_CML. In every camera, the log multilabels should have the same mean and deviation."""

    centre: Tensor
    """(2, agents): the running averages of the cameras' means and deviations."""

    def __init__(self, cameras: int, agents: int) -> None:
        super().__init__()
        self.cameras = cameras
        self.register_buffer("centre", torch.zeros(2, agents))

    def start(self, log_labels: Tensor, cameras: Tensor) -> None:
        """From many crops."""
        self._follow(*self._moments(log_labels, cameras), rate=1)

    def forward(self, log_labels: Tensor, cameras: Tensor) -> Tensor:
        """`cameras` are numbered from zero."""
        moments, weights = self._moments(log_labels, cameras)
        self._follow(moments, weights, len(cameras) / CENTRE_CROPS)
        return weights @ (moments - self.centre).square().sum(2).mean(1)

    def _moments(self, log_labels: Tensor, cameras: Tensor) -> tuple[Tensor, Tensor]:
        """(cameras, 2, agents), and weights that average over the cameras with two or more crops."""
        member = (torch.arange(self.cameras, device=cameras.device)[:, None] == cameras).to(log_labels.dtype)
        counts = member.sum(1, keepdim=True)
        means = member @ log_labels / counts.clamp(min=1)
        variances = member @ (log_labels - member.T @ means).square() / (counts - 1).clamp(min=1)
        counted = (counts[:, 0] > 1).to(log_labels.dtype)
        return torch.stack([means, variances.clamp(min=LEAST_VARIANCE).sqrt()], 1), counted / counted.sum().clamp(min=1)

    @torch.no_grad()
    def _follow(self, moments: Tensor, weights: Tensor, rate: float) -> None:
        self.centre.lerp_((weights[:, None, None] * moments).sum(0), rate * weights.sum())
