"""MAR's losses on its agents (Yu et al., CVPR 2019): one learned vector for each source person.

Vectors and agents are of unit length.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

SCALE = 30.0
MARGIN = 1.0
"""A squared distance."""


def agent_logits(vectors: Tensor, agents: Tensor) -> Tensor:
    return SCALE * vectors @ agents.T


def agent_loss(source: Tensor, people: Tensor, agents: Tensor) -> Tensor:
    """L_AL. An agent stands for its person."""
    return F.cross_entropy(agent_logits(source, agents), people)


def joint_embedding_loss(source: Tensor, people: Tensor, site: Tensor, agents: Tensor) -> Tensor:
    """L_RJ. A source crop is drawn to its agent, and any crop is pushed from other people's agents that lie close."""
    distances = 2 - 2 * torch.cat([source, site]) @ agents.detach().T
    own = F.pad(people, (0, len(site)), value=-1)[:, None] == torch.arange(len(agents), device=agents.device)
    close = (distances < MARGIN) & ~own
    pushes = ((MARGIN - distances) * close).sum(1) / close.sum(1).clamp(min=1)
    return ((distances * own).sum() + pushes.sum()) / (len(source) + close.any(1).sum())
