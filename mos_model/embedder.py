"""The `compact` embedder: a transformer trunk under the MoS head."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mos_model.config import EmbedderConfig
from mos_model.crop_embedder import CropEmbedder, Features
from mos_model.domain_norm import ColourNorm
from mos_model.mixture import Mixture, Routes
from mos_model.norm_aware import NormAwareEmbedding
from mos_model.vit import Block, Tokeniser, TokenPool

ACCEPT_ALL = -1e4
BLOCKS_PER_STAGE = 3


class Embedder(CropEmbedder):
    config: EmbedderConfig
    axes: Tensor
    """The principal axes that cut the identity embedding to `dimensions`."""
    threshold: Tensor
    """The person logit under which a crop is rejected."""

    def __init__(self, config: EmbedderConfig, domains: int) -> None:
        width, pooled = config.width, 2 * config.width
        super().__init__(pooled, domains)
        self.config = config
        self.colour = ColourNorm()
        self.tokeniser = Tokeniser(config)
        self.trunk = nn.ModuleList(Block(width, config.heads, 1) for _ in range(config.trunk_blocks))
        head: list[nn.Module] = [Block(width, config.heads, domains) for _ in range(config.mixture.blocks)]
        self.mixture = Mixture(head, TokenPool(width, domains), width, config.mixture, domains)
        self.embedding = NormAwareEmbedding(pooled, domains)
        self.register_buffer("axes", torch.eye(config.dimensions, pooled).repeat(domains, 1, 1))
        self.register_buffer("threshold", torch.full((domains,), ACCEPT_ALL))

    def routes(self, domain: int) -> Routes:
        return self.mixture.routes(domain)

    def features(self, crops: Tensor, domain: int) -> Features:
        return Features(self.mix(crops, domain, self.routes(domain))[1].float(), [])

    def identity(self, pooled: Tensor, domain: int) -> Tensor:
        return self.embedding.identity(pooled, domain)

    def mix(self, crops: Tensor, domain: int, routes: Routes | None) -> list[Tensor]:
        """The detection mixture and the identity mixture. Without `routes`, the router chooses for each crop."""
        tokens = self.tokeniser(self.colour(crops))
        for block in self.trunk:
            tokens = block(tokens, 0)
        return self.mixture(tokens, _summarise, domain, routes)

    def stages(self, crops: Tensor, domain: int) -> list[Tensor]:
        """The patch tokens after every third block and the last, along the whole head, as (n, width, rows, columns)."""
        config, tokens, maps = self.config, self.tokeniser(self.colour(crops)), []
        path = [(block, 0) for block in self.trunk] + [(block, domain) for block in self.mixture.blocks]
        for depth, (block, norms) in enumerate(path, 1):
            tokens = block(tokens, norms)
            if depth % BLOCKS_PER_STAGE == 0 or depth == len(path):
                maps.append(tokens[:, 1:].transpose(1, 2).unflatten(2, (config.crop_height // config.patch, -1)))
        return maps

    def forward(self, crops: Tensor, domain: int, routes: Routes | None) -> tuple[Tensor, Tensor]:
        detection, identity = self.mix(crops, domain, routes)
        projected = F.linear(self.identity(identity, domain), self.axes[domain])
        vectors = F.normalize(projected.float(), dim=1)  # a length that is off in the third digit reorders hits
        return vectors, self.embedding.person_logit(detection, domain) - self.threshold[domain]


def _summarise(tokens: Tensor) -> Tensor:
    """The router's view of a crop. The trunk's tokens are not normalised, and their scale drifts in training."""
    return F.layer_norm(tokens.mean(1), tokens.shape[-1:])
