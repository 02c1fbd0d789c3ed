"""MoS Eq. 2: a head decomposed into submodules that share its blocks."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from itertools import combinations

import torch
from torch import Tensor, nn

Submodule = tuple[int, ...]
"""The blocks that a submodule keeps, in their original order."""

Rows = Tensor | None
"""A boolean mask over a batch; None stands for all of it."""


class Reshaping(ABC):
    """A head's first block, if it changes the features' shape. Any other block is dropped by passing it over."""

    @abstractmethod
    def dropped(self, features: Tensor, domain: int) -> Tensor:
        """What takes its place in a submodule that lacks it."""


def decompose(blocks: int) -> list[Submodule]:
    """Every non-empty subset of a head's blocks, shallowest first."""
    return [kept for depth in range(1, blocks + 1) for kept in combinations(range(blocks), depth)]


def prefixes(submodules: Iterable[Submodule]) -> list[Submodule]:
    """The block passes that these submodules cost together, each after the one that it builds on."""
    return sorted({kept[:end] for kept in submodules for end in range(1, len(kept) + 1)})


def run_submodules(
    blocks: nn.ModuleList, features: Tensor, domain: int, wanted: Mapping[Submodule, Rows]
) -> dict[Submodule, Tensor]:
    """Each wanted submodule's output for the rows that want it. A shared prefix is computed once.

    In training, each block takes all its paths' rows as one batch. A batch norm then normalises by the same blend of
    paths that its running statistics describe.
    """
    states: dict[Submodule, tuple[Tensor, Rows]] = {(): (features, None)}
    for number, block in enumerate(blocks):
        paths = [prefix for prefix in prefixes(wanted) if prefix[-1] == number]
        masks = [_union([rows for kept, rows in wanted.items() if kept[: len(path)] == path]) for path in paths]
        inputs = [_narrow(*states[path[:-1]], rows) for path, rows in zip(paths, masks, strict=True)]
        if block.training and len(inputs) > 1:
            outputs = block(torch.cat(inputs), domain).split([len(x) for x in inputs])
        else:
            outputs = [block(x, domain) for x in inputs]
        states |= {path: (x, rows) for path, x, rows in zip(paths, outputs, masks, strict=True)}
        if isinstance(block, Reshaping) and any(number not in kept for kept in wanted):
            states[()] = block.dropped(features, domain), None
    return {kept: _narrow(*states[kept], rows) for kept, rows in wanted.items()}


def _union(masks: list[Rows]) -> Rows:
    partial = [mask for mask in masks if mask is not None]
    return torch.stack(partial).any(0) if len(partial) == len(masks) else None


def _narrow(x: Tensor, held: Rows, wanted: Rows) -> Tensor:
    """From `x`, which holds the batch's rows `held`, take the rows `wanted`."""
    if wanted is None:
        return x
    return x[wanted if held is None else wanted[held]]
