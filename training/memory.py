"""The hybrid memory of SpCL (Ge et al. 2020) and DAPS (Li et al. 2022), and its contrastive loss."""

import torch
import torch.nn.functional as F
from torch import Tensor

from training.resizable import Resizable

TEMPERATURE, MOMENTUM = 0.05, 0.2
ALONE = -1
"""The group of a row that shares it with no other. It is what clustering calls noise."""


class Memory(Resizable):
    """Unit vectors in groups. Each group is one class, and stands as the mean of its rows.

    A known person, or a cluster of a cluster memory, is one row. A cluster of a hybrid memory has a row for each
    member. An outlier is a row alone. So is a hard case, which is only ever a negative because no batch names its row.
    """

    vectors: Tensor
    groups: Tensor
    """Numbered from zero, with no gap."""

    def __init__(self, width: int, temperature: float = TEMPERATURE, momentum: float = MOMENTUM) -> None:
        """`momentum` is the share of a row that an update keeps."""
        super().__init__()
        self.temperature, self.momentum = temperature, momentum
        self.register_buffer("vectors", torch.zeros(0, width))
        self.register_buffer("groups", torch.zeros(0, dtype=torch.long))

    def fill(self, vectors: Tensor, groups: Tensor | None = None) -> None:
        """Replace every row. Without `groups`, each is `ALONE`."""
        own = torch.arange(len(vectors)) - len(vectors)
        groups = own if groups is None else torch.where(groups.cpu() < 0, own, groups.cpu())
        self.vectors = F.normalize(vectors.detach().to(self.vectors), dim=1)
        self.groups = groups.unique(return_inverse=True)[1].to(self.groups)

    def logits(self, vectors: Tensor) -> Tensor:
        """(n, groups), in full precision. They keep no reference to the rows, so `update` may precede the backward."""
        with torch.autocast(vectors.device.type, enabled=False):
            sizes = self.groups.bincount()
            sums = self.vectors.new_zeros(len(sizes), self.vectors.shape[1]).index_add_(0, self.groups, self.vectors)
            return F.normalize(vectors.float(), dim=1) @ sums.T / (sizes * self.temperature)

    def forward(self, vectors: Tensor, rows: Tensor) -> Tensor:
        """The mean cross-entropy of each vector against its row's group. A negative row is left out: all, for zero."""
        known = rows >= 0
        loss = F.cross_entropy(self.logits(vectors[known]), self.groups[rows[known]], reduction="sum")
        return loss / known.sum().clamp(min=1)

    @torch.no_grad()
    def update(self, vectors: Tensor, rows: Tensor) -> None:
        """Move each vector's row towards it, one after another. A negative row is left out."""
        usable = (rows >= 0) & vectors.isfinite().all(1)
        vectors, rows = F.normalize(vectors[usable].float(), dim=1), rows[usable]
        turns = (rows[:, None] == rows).tril(-1).sum(1)
        for turn in turns.unique():
            now = turns == turn
            self.vectors[rows[now]] = F.normalize(vectors[now].lerp(self.vectors[rows[now]], self.momentum), dim=1)
