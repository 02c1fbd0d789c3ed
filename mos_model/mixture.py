"""MoS Eq. 4: one mixture of submodules for detection and one for identity."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from mos_model.config import MixtureConfig
from mos_model.router import TASKS, Router, keep_top
from mos_model.submodules import Rows, Submodule, decompose, run_submodules

Routes = tuple[dict[Submodule, float], ...]
"""For each task, the gate of every submodule that it uses."""

GATE_MOMENTUM = 0.05


class Mixture(nn.Module):
    """Mixes the pooled outputs of a head's submodules.

    `blocks` and `pool` are the preset's own, and are called with (features, domain). `pool` gives (n, channels).
    """

    mean_gates: Tensor

    def __init__(self, blocks: list[nn.Module], pool: nn.Module, width: int, config: MixtureConfig, domains: int):
        super().__init__()
        self.blocks = nn.ModuleList(blocks)
        self.pool = pool
        self.submodules = decompose(len(blocks))[-1:] if config.plain else decompose(len(blocks))
        self.router = Router(width, self.submodules, config.top_k, config.task_width, config.task_only)
        start = keep_top(self.router.gate.bias.detach().softmax(0), self.router.top_k)
        self.register_buffer("mean_gates", start.repeat(domains, len(TASKS), 1))

    def routes(self, domain: int) -> Routes:
        """A domain's fixed routes: its K largest mean gates, scaled to carry the weight of them all."""
        means = self.mean_gates[domain]
        kept = keep_top(means, self.router.top_k)
        kept = kept * means.sum(-1, keepdim=True) / kept.sum(-1, keepdim=True)
        return tuple({s: gate for s, gate in zip(self.submodules, task, strict=True) if gate} for task in kept.tolist())

    def forward(
        self, features: Tensor, summarise: Callable[[Tensor], Tensor], domain: int, routes: Routes | None
    ) -> list[Tensor]:
        """One (n, channels) mixture per task. Without `routes` the router chooses, from `summarise(features)`."""
        if routes is not None:
            pooled = self._pooled(features, domain, {kept: None for task in routes for kept in task})
            return [torch.stack([gate * pooled[kept] for kept, gate in task.items()]).sum(0) for task in routes]

        gates = self.router(summarise(features))
        if self.training:
            self.mean_gates[domain].lerp_(gates.detach().mean(1), GATE_MOMENTUM)
        chosen = (gates > 0).any(0).unbind(1)
        wanted = {kept: rows for kept, rows in zip(self.submodules, chosen, strict=True) if rows.any()}
        parts = []
        for kept, output in self._pooled(features, domain, dict(wanted)).items():
            whole = output.new_zeros(len(features), output.shape[1]).index_put((wanted[kept],), output)
            parts.append(gates[:, :, self.submodules.index(kept), None] * whole)
        return list(torch.stack(parts).sum(0))

    def _pooled(self, features: Tensor, domain: int, wanted: dict[Submodule, Rows]) -> dict[Submodule, Tensor]:
        outputs = run_submodules(self.blocks, features, domain, wanted)
        return {kept: self.pool(output, domain) for kept, output in outputs.items()}
