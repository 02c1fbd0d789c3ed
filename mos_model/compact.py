"""The `compact` preset: a proposer paired with an embedder."""

from dataclasses import replace
from typing import Literal

from torch import nn

from mos_model.config import ModelConfig
from mos_model.embedder import Embedder
from mos_model.proposer import Proposer

Half = Literal["proposer", "embedder"]
Ranges = dict[str, list[float]]
"""By layer: the lowest and highest input, and the lowest and highest output."""


class CompactModel(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        self.proposer = Proposer(config.proposer)
        self.embedder = Embedder(config.embedder, len(config.domains))
        self.activation_ranges: dict[str, Ranges] = {}
        """Under `proposer`, and under `embedder/` followed by a domain's name."""

    def take(self, half: Half, other: "CompactModel") -> None:
        """Replace one half by that of another model."""
        if half == "proposer":
            self.proposer, self.config = other.proposer, replace(self.config, proposer=other.config.proposer)
        else:
            self.embedder, self.config = other.embedder, replace(other.config, proposer=self.config.proposer)
        kept = {key: ranges for key, ranges in self.activation_ranges.items() if not key.startswith(half)}
        self.activation_ranges = kept | {
            k: ranges for k, ranges in other.activation_ranges.items() if k.startswith(half)
        }
