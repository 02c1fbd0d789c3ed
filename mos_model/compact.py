"""A proposer paired with an embedder: that of the `compact` preset, or of an SNR preset."""

import re
from dataclasses import replace
from typing import Literal

import torch
from torch import nn

from mos_model.config import ConvConfig, ModelConfig
from mos_model.conv_embedder import ConvEmbedder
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
        chosen, domains = config.embedder, len(config.domains)
        self.embedder: Embedder | ConvEmbedder = (
            ConvEmbedder(chosen, domains) if isinstance(chosen, ConvConfig) else Embedder(chosen, domains)
        )
        self.activation_ranges: dict[str, Ranges] = {}
        """Under `proposer`, and under `embedder/` followed by a domain's name."""

    def ranges_key(self, domain: int) -> str:
        return f"embedder/{self.config.domains[domain]}"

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

    def with_domain(self, name: str) -> "CompactModel":
        """A copy with one more domain, which starts as the last one is. A name that is taken gets a number."""
        known = self.config.domains
        names = (name, *(f"{name}-{number}" for number in range(2, len(known) + 2)))
        grown = CompactModel(replace(self.config, domains=(*known, next(n for n in names if n not in known))))
        own, state = self.state_dict(), grown.state_dict()
        for key, wanted in state.items():
            tensor = own[key if key in own else re.sub(r"\.layers\.\d+\.", f".layers.{len(known) - 1}.", key)]
            wanted.copy_(tensor if tensor.shape == wanted.shape else torch.cat([tensor, tensor[-1:]]))
        grown.activation_ranges = dict(self.activation_ranges)
        return grown.train(self.training)
