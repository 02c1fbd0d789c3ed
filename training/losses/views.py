"""A contrastive loss over camera-aware proxies, in the manner of CAP and O2CAP (Wang et al. 2021, 2022)."""

import torch.nn.functional as F
from torch import Tensor


def view_loss(logits: Tensor, own: Tensor, people: Tensor, cameras: Tensor) -> Tensor:
    """Each crop is drawn to all views of its person alike. A view is one person in one camera.

    `logits` are (n, views), `own` is each crop's view, and `people` and `cameras` are each view's. In a camera that has
    no view of the person, the likest one may be them after all, and is no negative.
    """
    positive, places = people[own, None] == people, cameras.expand_as(logits)
    per_camera = logits.new_zeros(len(logits), int(cameras.max()) + 1)
    likest = per_camera.scatter_reduce(1, places, logits.detach(), "amax", include_self=False).gather(1, places)
    seen_there = per_camera.scatter_add(1, places, positive.to(logits)).gather(1, places) > 0
    doubtful = (logits == likest) & ~seen_there
    return F.cross_entropy(logits.masked_fill(doubtful, -1e4), positive / positive.sum(1, keepdim=True))
