"""What the models of all presets have in common."""

import re
from dataclasses import replace
from typing import Self

import torch
from torch import nn

from mos_model.config import AnyEmbedderConfig, ConvConfig, MixtureConfig, ModelConfig
from mos_model.crop_embedder import CropEmbedder
from mos_model.errors import MosError

Ranges = dict[str, list[float]]
"""By layer: the lowest and highest input, and the lowest and highest output."""


class Model(nn.Module):
    embedder: CropEmbedder

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        self.activation_ranges: dict[str, Ranges] = {}
        """Under `proposer`, and under `embedder/` followed by a domain's name."""

    def ranges_key(self, domain: int) -> str:
        return f"embedder/{self.config.domains[domain]}"

    def with_domain(self, name: str) -> Self:
        """A copy with one more domain, which starts as the last one is. A name that is taken gets a number."""
        known = self.config.domains
        names = (name, *(f"{name}-{number}" for number in range(2, len(known) + 2)))
        grown = self._blank(replace(self.config, domains=(*known, next(n for n in names if n not in known))))
        own = self.state_dict()
        for key, wanted in grown.state_dict().items():
            tensor = own[key if key in own else re.sub(r"\.layers\.\d+\.", f".layers.{len(known) - 1}.", key)]
            wanted.copy_(tensor if tensor.shape == wanted.shape else torch.cat([tensor, tensor[-1:]]))
        return grown

    def with_mixture(self, mixture: MixtureConfig) -> Self:
        """A copy that routes in another way. Between a plain head and a mixture, the router starts anew."""
        if isinstance(self.config.embedder, ConvConfig):
            raise MosError(f"The preset {self.config.preset} has no mixture to route. Choose another model.")
        return self.with_embedder(replace(self.config.embedder, mixture=mixture))

    def with_embedder(self, embedder: AnyEmbedderConfig) -> Self:
        """A copy with other settings, and every weight that still fits."""
        changed = self._blank(replace(self.config, embedder=embedder))
        own = self.state_dict()
        for key, wanted in changed.state_dict().items():
            if own[key].shape == wanted.shape:
                wanted.copy_(own[key])
        return changed

    def _blank(self, config: ModelConfig) -> Self:
        blank = type(self)(config)
        blank.activation_ranges = dict(self.activation_ranges)
        return blank.train(self.training)
