"""Real models that are small enough to train and export in a test."""

from dataclasses import replace

import torch

from mos_model.checkpoint import save_checkpoint
from mos_model.compact import CompactModel
from mos_model.config import OSNET, ConvConfig, EmbedderConfig, ModelConfig, PaperConfig, ProposerConfig
from mos_model.paper import PaperModel

EMBEDDER = EmbedderConfig(crop_height=28, crop_width=14, patch=7, width=16, heads=2, trunk_blocks=1, dimensions=8)
PROPOSER = ProposerConfig(pyramid_width=8, window=64)
PAPER = PaperConfig(size=64, proposals=16, region_side=4, width=2, depths=(1, 1, 1), dimensions=16)


def small_model(domains=("source",), seed=0):
    torch.manual_seed(seed)
    return CompactModel(ModelConfig("compact", domains, PROPOSER, EMBEDDER)).eval()


def small_snr_model(domains=("source",)):
    torch.manual_seed(0)
    return CompactModel(ModelConfig("osnet-snr", domains, PROPOSER, ConvConfig(OSNET, 32, 16))).eval()


def small_paper_model(seed=0, **changes):
    torch.manual_seed(seed)
    return PaperModel.of(replace(PAPER, **changes)).eval()


def saved(model, path):
    save_checkpoint(model, path)
    return path
