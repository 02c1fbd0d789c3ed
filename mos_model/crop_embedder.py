"""What training, export and analysis ask of any embedder."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor, nn

from mos_model.config import AnyEmbedderConfig
from mos_model.mixture import Routes
from mos_model.snr import Restitution

SAMPLE_VECTORS = 256


class Features(NamedTuple):
    pooled: Tensor
    """(n, width): who each crop shows, before the embedding's batch norm."""
    restitutions: list[Restitution]
    """One for each SNR module, in order."""


class CropEmbedder(nn.Module, ABC):
    """Crops are (n, crop_height, crop_width, 3) RGB bytes.

    The buffers are measured when training ends, and have one row per domain.
    """

    config: AnyEmbedderConfig
    stranger_tail: Tensor
    """The start and the spread of a `StrangerTail`, for a site that has too few pairs of its own."""
    feature_mean: Tensor
    feature_deviation: Tensor
    """Of the pooled features."""
    sample_features: Tensor
    """Pooled features of random training crops: the source side of an adaptation."""

    def __init__(self, width: int, domains: int) -> None:
        super().__init__()
        self.feature_width = width
        self.register_buffer("stranger_tail", torch.ones(domains, 2))
        self.register_buffer("feature_mean", torch.zeros(domains, width))
        self.register_buffer("feature_deviation", torch.ones(domains, width))
        self.register_buffer("sample_features", torch.zeros(domains, SAMPLE_VECTORS, width))

    def routes(self, domain: int) -> Routes:
        """A domain's fixed routes. An embedder without a mixture has none."""
        return ()

    def fix_centre(self) -> None:
        """Keep training from moving the bias of the embedding's batch norm: the cosine needs centred vectors."""
        for name, parameter in self.named_parameters():
            if "identity_norm" in name and name.endswith("bias"):
                parameter.requires_grad_(False)

    @abstractmethod
    def features(self, crops: Tensor, domain: int) -> Features:
        """Along the fixed routes."""

    @abstractmethod
    def identity(self, pooled: Tensor, domain: int) -> Tensor:
        """Pooled features through the domain's batch norm: (n, width), not yet of unit length."""

    @abstractmethod
    def stages(self, crops: Tensor, domain: int) -> list[Tensor]:
        """The map after each stage, as (n, channels, rows, columns)."""

    @abstractmethod
    def forward(self, crops: Tensor, domain: int, routes: Routes | None) -> tuple[Tensor, Tensor]:
        """Unit vectors, (n, dimensions), and margins, (n,): a crop with a negative margin is not a person."""
