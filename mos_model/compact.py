"""A proposer paired with an embedder: that of the `compact` preset, or of an SNR preset."""

from dataclasses import replace
from typing import Literal

from mos_model.config import ConvConfig, ModelConfig, PaperConfig
from mos_model.conv_embedder import ConvEmbedder
from mos_model.embedder import Embedder
from mos_model.model import Model
from mos_model.model import Ranges as Ranges
from mos_model.proposer import Proposer

Half = Literal["proposer", "embedder"]


class CompactModel(Model):
    embedder: Embedder | ConvEmbedder

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        chosen, domains = config.embedder, len(config.domains)
        assert config.proposer
        assert not isinstance(chosen, PaperConfig)
        self.proposer = Proposer(config.proposer)
        self.embedder = ConvEmbedder(chosen, domains) if isinstance(chosen, ConvConfig) else Embedder(chosen, domains)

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
