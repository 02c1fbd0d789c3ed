"""The classifier over the training people, which only training needs."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

IMPRINT_LENGTH = 0.5


class Classifier(nn.Module):
    """For an embedder that is `trained` already, each person's row starts from their first crops.

    From random rows it would teach nothing for hundreds of steps, while the triplet loss shrank the features.
    """

    def __init__(self, width: int, people: int, trained: bool) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(people, width) * (0 if trained else 0.001))

    def forward(self, embedded: Tensor, people: Tensor) -> Tensor:
        """Logits. The row of someone who has not been met is zero, and stays so."""
        with torch.no_grad():
            sums = torch.zeros_like(self.weight).index_add_(0, people, embedded)
            self.weight.add_(IMPRINT_LENGTH * F.normalize(sums) * ~self.weight.any(1, keepdim=True))
        return F.linear(embedded, self.weight * self.weight.any(1, keepdim=True))
