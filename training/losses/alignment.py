"""MoS Eq. 7: the contrastive domain alignment."""

import torch
import torch.nn.functional as F
from torch import Tensor

from training.resizable import Resizable

TEMPERATURE, NEGATIVES, WEIGHT = 0.07, 128, 0.1


def contrastive_alignment(
    anchors: Tensor, counterparts: Tensor, others: Tensor, negatives: int = NEGATIVES, temperature: float = TEMPERATURE
) -> Tensor:
    """One direction, not yet weighted: each anchor is closer to its counterpart than to the other domain's vectors.

    `negatives` of `others` are drawn at random, or all if there are no more. Zero without anchors or without others.
    """
    if len(others) > negatives:
        others = others[torch.randperm(len(others))[:negatives]]
    with torch.autocast(anchors.device.type, enabled=False):
        anchors, counterparts, others = (F.normalize(x.float(), dim=1) for x in (anchors, counterparts, others))
        logits = torch.cat([(anchors * counterparts).sum(1, keepdim=True), anchors @ others.T], 1) / temperature
        return -logits.log_softmax(1)[:, 0].sum() / max(len(anchors), 1)


class Negatives(Resizable):
    """One domain's vectors, as the other's negatives. Earlier ones make up the number that a small pass lacks."""

    latest: Tensor

    def __init__(self, count: int, width: int) -> None:
        super().__init__()
        self.count = count
        self.register_buffer("latest", torch.zeros(0, width))

    def forward(self, vectors: Tensor) -> Tensor:
        """Only `vectors` take a gradient."""
        negatives = torch.cat([vectors, self.latest])[: max(self.count, len(vectors))]
        self.latest = negatives[: self.count].detach().clone()
        return negatives
