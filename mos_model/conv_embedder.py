"""The embedder of the SNR presets: a convolutional backbone with SNR modules, or one of the supplement's baselines."""

from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mos_model.backbone import Norm
from mos_model.config import OSNET, ConvConfig, Variant
from mos_model.crop_embedder import CropEmbedder, Features
from mos_model.domain_norm import ColourNorm, PerDomain
from mos_model.mixture import Routes
from mos_model.osnet import osnet
from mos_model.resnet import resnet
from mos_model.snr import SNR
from mos_model.switchable_norm import SwitchableNorm

IBN_STAGES = 2
instance_norm = partial(nn.InstanceNorm2d, affine=True)
NORMS: dict[Variant, Norm] = {"a-in": instance_norm, "a-sn": SwitchableNorm}
"""The variants that replace the backbone's batch norms."""


def _style_layer(variant: Variant, stage: int, channels: int) -> nn.Module:
    if variant == "snr":
        return SNR(channels)
    if variant == "in" or (variant == "ibn" and stage < IBN_STAGES):
        # Without the ReLU, the mean over positions would be the norm's bias: one vector for everybody.
        return nn.Sequential(instance_norm(channels), nn.ReLU())
    return nn.Identity()


class ConvEmbedder(CropEmbedder):
    """It has no detection mixture, and so accepts every crop."""

    config: ConvConfig

    def __init__(self, config: ConvConfig, domains: int) -> None:
        super().__init__(config.dimensions, domains)
        self.config = config
        norm = NORMS.get(config.variant, nn.BatchNorm2d)
        self.colour = ColourNorm()
        self.backbone = osnet(norm) if config.network == OSNET else resnet(config.network, norm)
        self.styles = nn.ModuleList(_style_layer(config.variant, *stage) for stage in enumerate(self.backbone.widths))
        self.identity_norm = PerDomain(lambda: nn.BatchNorm1d(config.dimensions), domains)

    def features(self, crops: Tensor, domain: int) -> Features:
        return self._run(crops)[0]

    def identity(self, pooled: Tensor, domain: int) -> Tensor:
        return self.identity_norm(pooled, domain)

    def stages(self, crops: Tensor, domain: int) -> list[Tensor]:
        """Each is taken after its SNR module or instance norm."""
        return self._run(crops)[1]

    def forward(self, crops: Tensor, domain: int, routes: Routes | None) -> tuple[Tensor, Tensor]:
        vectors = F.normalize(self.identity(self.features(crops, domain).pooled, domain), dim=1)
        return vectors, torch.ones_like(vectors[:, 0])

    def _run(self, crops: Tensor) -> tuple[Features, list[Tensor]]:
        net, restitutions, stages = self.backbone, [], []
        maps = net.stem(self.colour(crops))
        for stage, style, transition in zip(net.stages, self.styles, net.transitions, strict=True):
            if isinstance(style, SNR):
                maps, restitution = style(stage(maps))
                restitutions.append(restitution)
            else:
                maps = style(stage(maps))
            stages.append(maps)
            maps = transition(maps)
        return Features(net.head(maps.float().mean((2, 3))).float(), restitutions), stages
