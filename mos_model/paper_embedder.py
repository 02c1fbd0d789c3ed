"""The `paper` preset's trunk and second head, which can also embed a crop on its own."""

from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mos_model.bottleneck import Stage, bottlenecks
from mos_model.config import PaperConfig
from mos_model.crop_embedder import CropEmbedder, Features
from mos_model.domain_norm import ColourNorm
from mos_model.mixture import Routes
from mos_model.paper_heads import SecondHead
from mos_model.regions import align_numbered
from mos_model.router import IDENTITY


class PaperEmbedder(CropEmbedder):
    """A crop is a scene that one box fills. The first head has judged it already, so every crop is accepted."""

    config: PaperConfig

    def __init__(self, config: PaperConfig, domains: int) -> None:
        super().__init__(3 * config.map_width, domains)
        self.config = config
        width, depths = config.width, config.depths
        self.colour = ColourNorm()
        self.trunk = nn.Sequential(
            nn.Sequential(
                nn.Conv2d(3, width, 7, 2, 3, bias=False), nn.BatchNorm2d(width), nn.ReLU(True), nn.MaxPool2d(3, 2, 1)
            ),
            Stage(bottlenecks(width, width, 1, depths[0], 1)),
            Stage(bottlenecks(4 * width, 2 * width, 2, depths[1], 1)),
            Stage(bottlenecks(8 * width, 4 * width, 2, depths[2], 1)),
        )
        self.head = SecondHead(config, domains)
        self._frozen = 0

    def freeze(self, stages: int) -> None:
        """Fix the stem's weights. With `stages` of res2 to res4, fix theirs too, and all the statistics up to there."""
        self._frozen = stages
        self.trunk[: stages + 1].requires_grad_(False)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        if self._frozen:
            self.trunk[: self._frozen + 1].eval()
        return self

    def routes(self, domain: int) -> Routes:
        return self.head.mixture.routes(domain)

    def features(self, crops: Tensor, domain: int) -> Features:
        return Features(self._pooled(crops, domain, self.routes(domain)), [])

    def identity(self, pooled: Tensor, domain: int) -> Tensor:
        return self.head.embedding.identity(self.head.project(pooled), domain)

    def stages(self, crops: Tensor, domain: int) -> list[Tensor]:
        """res2 to res4, and the whole of the second head's res5."""
        maps = [self.colour(crops)]
        for stage in self.trunk:
            maps.append(stage(maps[-1]))
        last = maps[-1]
        for block in self.head.mixture.blocks:
            last = block(last, domain)
        return [*maps[2:], last]

    def crop_vectors(self, pooled: Tensor, domain: int) -> Tensor:
        """The batch norm knows people inside scenes. Crops lack their surroundings, and are centred on their own."""
        centre = self.identity(self.feature_mean[domain][None], domain)
        return F.normalize(self.identity(pooled, domain) - centre, dim=1)

    def forward(self, crops: Tensor, domain: int, routes: Routes | None) -> tuple[Tensor, Tensor]:
        vectors = self.crop_vectors(self._pooled(crops, domain, routes), domain)
        return vectors, torch.ones_like(vectors[:, 0])

    def _pooled(self, crops: Tensor, domain: int, routes: Routes | None) -> Tensor:
        maps, config = self.trunk(self.colour(crops)), self.config
        ones = torch.ones_like(maps[:, 0, 0, 0].float())
        whole = [ones.cumsum(0) - 1, 0 * ones, 0 * ones, config.crop_width * ones, config.crop_height * ones]
        return self.head.mix(align_numbered(maps, torch.stack(whole, 1), config.region_side), domain, routes)[IDENTITY]
