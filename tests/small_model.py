"""Real models that are small enough to train and export in a test."""

import torch

from mos_model.checkpoint import save_checkpoint
from mos_model.compact import CompactModel
from mos_model.config import OSNET, ConvConfig, EmbedderConfig, ModelConfig, ProposerConfig

EMBEDDER = EmbedderConfig(crop_height=28, crop_width=14, patch=7, width=16, heads=2, trunk_blocks=1, dimensions=8)
PROPOSER = ProposerConfig(pyramid_width=8, window=64)


def small_model(domains=("source",), seed=0):
    torch.manual_seed(seed)
    return CompactModel(ModelConfig("compact", domains, PROPOSER, EMBEDDER)).eval()


def small_snr_model(domains=("source",)):
    torch.manual_seed(0)
    return CompactModel(ModelConfig("osnet-snr", domains, PROPOSER, ConvConfig(OSNET, 32, 16))).eval()


def saved(model, path):
    save_checkpoint(model, path)
    return path
