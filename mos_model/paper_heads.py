"""DAPS's two heads. Each takes RoIAlign's maps through its own copy of res5."""

from functools import partial
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mos_model.bottleneck import Stage, bottlenecks
from mos_model.config import PaperConfig
from mos_model.domain_norm import PerDomain
from mos_model.mixture import Mixture, Routes
from mos_model.norm_aware import NormAwareEmbedding

FIRST_SCALE = 0.01


class Screened(NamedTuple):
    """What the first head says of each region."""

    pooled: Tensor
    """(n, 2048): what the detection discriminator reads."""
    logits: Tensor
    """(n,): of being a person."""
    deltas: Tensor


class Embedded(NamedTuple):
    """What the second head says of each region."""

    pooled: Tensor
    """(n, 1024 + 2048): the pooled region beside the identity mixture, before any projection."""
    vectors: Tensor
    """(n, 256), of unit length: who it is."""
    detection: Tensor
    """(n, 256): its length says whether it is a person."""
    logits: Tensor
    deltas: Tensor


class FirstHead(nn.Module):
    def __init__(self, config: PaperConfig) -> None:
        super().__init__()
        self.res5 = Stage(bottlenecks(config.map_width, config.map_width // 2, 2, config.mixture.blocks, 1))
        self.classifier = nn.Linear(2 * config.map_width, 2)
        self.regressor = nn.Linear(2 * config.map_width, 4)
        for layer, spread in ((self.classifier, 0.01), (self.regressor, 0.001)):
            nn.init.normal_(layer.weight, std=spread)
            nn.init.zeros_(layer.bias)

    def forward(self, regions: Tensor) -> Screened:
        pooled = self.res5(regions).amax((2, 3)).float()
        with torch.autocast(pooled.device.type, enabled=False):
            classes = self.classifier(pooled)
            return Screened(pooled, classes[:, 1] - classes[:, 0], self.regressor(pooled))


class _Pool(nn.Module):
    def __init__(self, largest: bool) -> None:
        super().__init__()
        self.largest = largest

    def forward(self, maps: Tensor, domain: int) -> Tensor:
        return (maps.amax((2, 3)) if self.largest else maps.mean((2, 3))).float()


class SecondHead(nn.Module):
    """The mixture of res5's submodules, under the norm-aware embedding. Every batch norm is per domain."""

    def __init__(self, config: PaperConfig, domains: int) -> None:
        super().__init__()
        width, self.plain = config.map_width, config.mixture.plain
        self.pool = _Pool(config.pooling == "max")
        res5 = bottlenecks(width, width // 2, 2, config.mixture.blocks, domains)
        self.mixture = Mixture(res5, self.pool, width, config.mixture, domains)
        self.of_region = nn.Linear(width, config.dimensions // 2, bias=False)
        self.of_mixture = nn.Linear(2 * width, config.dimensions // 2, bias=False)
        self.embedding = NormAwareEmbedding(config.dimensions, domains, detection_width=None)
        self.regressor = nn.Linear(2 * width, 4, bias=False)
        self.regressor_norm = PerDomain(partial(nn.BatchNorm1d, 4), domains)
        norms = self.embedding.detection_norm, self.embedding.identity_norm, self.regressor_norm
        for part in (self.of_region, self.of_mixture, self.regressor, *norms):
            for name, parameter in part.named_parameters():
                nn.init.normal_(parameter, std=FIRST_SCALE if name.endswith("weight") else 0)

    def mix(self, regions: Tensor, domain: int, routes: Routes | None) -> list[Tensor]:
        """For each task, the pooled region beside that task's mixture."""
        pooled = self.pool(regions, domain)
        return [torch.cat([pooled, mixed], 1) for mixed in self.mixture(regions, _summarise, domain, routes)]

    def project(self, pooled: Tensor) -> Tensor:
        """(n, 1024 + 2048) to (n, 256), before the embedding's batch norm. Both tasks share it."""
        split = self.of_region.in_features
        with torch.autocast(pooled.device.type, enabled=False):
            return torch.cat([self.of_region(pooled[:, :split]), self.of_mixture(pooled[:, split:])], 1)

    def forward(self, regions: Tensor, domain: int, routes: Routes | None) -> Embedded:
        detection, identity = self.mix(regions, domain, routes)
        with torch.autocast(regions.device.type, enabled=False):
            who = self.embedding.identity(self.project(identity), domain)
            # In DAPS, one vector's direction and length serve the two tasks.
            what = who if self.plain else self.embedding.detection(self.project(detection), domain)
            deltas = self.regressor_norm(self.regressor(detection[:, self.of_region.in_features :]), domain)
            return Embedded(identity, F.normalize(who, dim=1), what, self.embedding.length_logit(what, domain), deltas)


def _summarise(regions: Tensor) -> Tensor:
    return regions.mean((2, 3))
