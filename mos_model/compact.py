"""The `compact` preset: a proposer paired with an embedder."""

from torch import nn

from mos_model.config import ModelConfig
from mos_model.embedder import Embedder
from mos_model.proposer import Proposer

Ranges = dict[str, dict[str, list[float]]]
"""By domain and then by layer: the lowest and highest input, and the lowest and highest output."""


class CompactModel(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        self.proposer = Proposer(config.proposer)
        self.embedder = Embedder(config.embedder, len(config.domains))
        self.activation_ranges: Ranges = {}
