"""Training an SNR preset: where its model starts, and what teaches it."""

from dataclasses import replace
from pathlib import Path

from mos_model.checkpoint import load_checkpoint
from mos_model.compact import CompactModel
from mos_model.config import SNR_PRESETS, ModelConfig, Variant
from mos_model.conv_embedder import ConvEmbedder
from mos_model.header import find_checkpoint
from training.compact import take_from_starter
from training.data.crop_batches import IdentityPool
from training.data.records import DataSet
from training.objectives.generalising import BATCH, Generalising
from training.pretrained import start_backbone


def starting_model(preset: str, variant: Variant, weights: Path | None, start: Path | None) -> CompactModel:
    """Without the checkpoint `start`, the embedder begins from its backbone, and the proposer is the starter's."""
    if start:
        return load_checkpoint(find_checkpoint(start))
    model = CompactModel(ModelConfig(preset, embedder=replace(SNR_PRESETS[preset], variant=variant)))
    start_backbone(_embedder(model), weights)
    take_from_starter(model, "proposer")
    return model


def objective_of(model: CompactModel, data: list[DataSet], batch: int | None) -> Generalising:
    return Generalising(_embedder(model), model.config.domain_number(None), IdentityPool(data), batch or BATCH)


def _embedder(model: CompactModel) -> ConvEmbedder:
    assert isinstance(model.embedder, ConvEmbedder)
    return model.embedder
