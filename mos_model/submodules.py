"""MoS Eq. 2: a head decomposed into submodules that share its blocks."""

from collections.abc import Iterable, Mapping
from itertools import combinations

import torch
from torch import Tensor, nn

Submodule = tuple[int, ...]
"""The blocks that a submodule keeps, in their original order."""

Rows = Tensor | None
"""A boolean mask over a batch; None stands for all of it."""


def decompose(blocks: int) -> list[Submodule]:
    """Every non-empty subset of a head's blocks, shallowest first."""
    return [kept for depth in range(1, blocks + 1) for kept in combinations(range(blocks), depth)]


def prefixes(submodules: Iterable[Submodule]) -> list[Submodule]:
    """The block passes that these submodules cost together, each after the one that it builds on."""
    return sorted({kept[:end] for kept in submodules for end in range(1, len(kept) + 1)})


def run_submodules(
    blocks: nn.ModuleList, features: Tensor, domain: int, wanted: Mapping[Submodule, Rows]
) -> dict[Submodule, Tensor]:
    """Each wanted submodule's output for the rows that want it. A shared prefix is computed once."""
    states: dict[Submodule, tuple[Tensor, Rows]] = {(): (features, None)}
    for prefix in prefixes(wanted):
        rows = _union([rows for kept, rows in wanted.items() if kept[: len(prefix)] == prefix])
        states[prefix] = blocks[prefix[-1]](_narrow(*states[prefix[:-1]], rows), domain), rows
    return {kept: _narrow(*states[kept], rows) for kept, rows in wanted.items()}


def _union(masks: list[Rows]) -> Rows:
    partial = [mask for mask in masks if mask is not None]
    return torch.stack(partial).any(0) if len(partial) == len(masks) else None


def _narrow(x: Tensor, held: Rows, wanted: Rows) -> Tensor:
    """From `x`, which holds the batch's rows `held`, take the rows `wanted`."""
    if wanted is None:
        return x
    return x[wanted if held is None else wanted[held]]
