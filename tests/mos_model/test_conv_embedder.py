from collections import Counter
from typing import get_args

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from mos_model.config import OSNET, SNR_PRESETS, ConvConfig, Variant
from mos_model.conv_embedder import ConvEmbedder
from mos_model.snr import SNR
from mos_model.switchable_norm import SwitchableNorm


def count(module):
    return sum(parameter.numel() for parameter in module.parameters())


def shapes_only(config):
    with torch.device("meta"):
        return ConvEmbedder(config, 1).eval()


@pytest.mark.parametrize(
    ("preset", "backbone", "modules", "maps"),
    [
        ("resnet50-snr", 23.51, 0.71, [(256, 64, 32), (512, 32, 16), (1024, 16, 8), (2048, 16, 8)]),
        ("osnet-snr", 2.17, 0.06, [(256, 64, 32), (384, 32, 16), (512, 16, 8)]),
        ("resnet18-snr", 11.18, 0.05, [(64, 32, 16), (128, 16, 8), (256, 8, 4), (512, 8, 4)]),
    ],
)
def test_a_preset_has_the_published_millions_of_weights_and_maps(preset, backbone, modules, maps):
    config = SNR_PRESETS[preset]
    embedder = shapes_only(config)
    assert [round(count(part) / 1e6, 2) for part in (embedder.backbone, embedder.styles)] == [backbone, modules]
    crops = torch.empty(1, config.crop_height, config.crop_width, 3, dtype=torch.uint8, device="meta")
    assert [stage.shape[1:] for stage in embedder.stages(crops, 0)] == maps


@pytest.mark.parametrize(
    ("variant", "layers"),
    [
        ("snr", {nn.BatchNorm2d: 20, SNR: 4}),
        ("baseline", {nn.BatchNorm2d: 20}),
        ("in", {nn.BatchNorm2d: 20, nn.InstanceNorm2d: 4}),
        ("ibn", {nn.BatchNorm2d: 20, nn.InstanceNorm2d: 2}),
        ("a-in", {nn.InstanceNorm2d: 20}),
        ("a-sn", {SwitchableNorm: 20}),
    ],
)
def test_a_variant_has_its_own_norms(variant, layers):
    kinds = Counter(map(type, shapes_only(ConvConfig("resnet18", variant=variant)).modules()))
    norms = nn.BatchNorm2d, nn.InstanceNorm2d, SwitchableNorm, SNR
    assert {kind: kinds[kind] for kind in norms if kinds[kind]} == layers


@pytest.mark.parametrize(("backbone", "variant"), [(OSNET, "snr"), *(("resnet18", v) for v in get_args(Variant))])
@torch.no_grad()
def test_a_vector_depends_on_its_crop_and_not_on_its_batch(backbone, variant):
    embedder = ConvEmbedder(ConvConfig(backbone, 64, 32, variant), 1).eval()
    crops = torch.randint(256, (3, 2, 1, 3), dtype=torch.uint8).repeat_interleave(32, 1).repeat_interleave(32, 2)
    vectors, margins = embedder(crops, 0, None)
    assert_close(vectors.norm(dim=1), torch.ones(3))
    assert (margins > 0).all()
    assert torch.pdist(vectors).min() > 0.01  # the mean of a bare instance norm would be the same for all
    assert_close(embedder(crops[1:2], 0, None)[0], vectors[1:2], rtol=0, atol=1e-3)


@torch.no_grad()
def test_stages_are_taken_after_their_modules():
    embedder = ConvEmbedder(ConvConfig("resnet18", 32, 16), 1).eval()
    crops = torch.randint(256, (2, 32, 16, 3), dtype=torch.uint8)
    features, means = embedder.features(crops, 0), [stage.mean((2, 3)) for stage in embedder.stages(crops, 0)]
    assert_close(means, [restitution.useful for restitution in features.restitutions], rtol=0, atol=1e-4)
    assert_close(features.pooled, means[-1])
