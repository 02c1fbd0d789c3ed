"""MoS Eq. 3: the task-conditioned top-K router."""

import torch
from torch import Tensor, nn

from mos_model.submodules import Submodule

TASKS = ("detection", "identity")
DETECTION, IDENTITY = range(len(TASKS))

# With pretrained blocks a neutral router locks onto the shallowest submodules, so it starts out leaning
# towards those that keep more. Among equals it prefers a prefix of the whole head, which costs no extra pass.
BIAS_PER_BLOCK = 1.5
BIAS_FOR_PREFIX = 0.5


def keep_top(gates: Tensor, k: int) -> Tensor:
    """Zero all but the `k` largest along the last axis."""
    best = gates.topk(k, dim=-1)
    return torch.zeros_like(gates).scatter(-1, best.indices, best.values)


class Router(nn.Module):
    def __init__(
        self, width: int, submodules: list[Submodule], top_k: int, task_width: int, task_only: bool = False
    ) -> None:
        super().__init__()
        self.task_only = task_only
        self.top_k = min(top_k, len(submodules))
        self.task_embedding = nn.Sequential(
            nn.Linear(len(TASKS), task_width), nn.ReLU(), nn.Linear(task_width, task_width)
        )
        self.gate = nn.Linear(width * task_width, len(submodules))
        nn.init.normal_(self.gate.weight, std=1e-4)
        lean = [BIAS_PER_BLOCK * len(kept) + BIAS_FOR_PREFIX * (kept[-1] == len(kept) - 1) for kept in submodules]
        self.gate.bias.data = torch.tensor(lean)

    def forward(self, pooled: Tensor) -> Tensor:
        """(n, width) features to (tasks, n, submodules) gates. The K that are kept are not renormalised."""
        if self.task_only:
            pooled = torch.full_like(pooled, pooled.shape[1] ** -0.5, dtype=torch.float32)
        with torch.autocast(pooled.device.type, enabled=False):
            tasks = self.task_embedding(torch.eye(len(TASKS), device=pooled.device))
            outer = torch.einsum("nc,te->tnce", pooled.float(), tasks).flatten(2)
            return keep_top(self.gate(outer).softmax(-1), self.top_k)
