"""Training the `compact` preset: which halves the data can teach, and where each half starts."""

from pathlib import Path
from typing import Any

from mos_model import STARTER
from mos_model.checkpoint import load_checkpoint
from mos_model.compact import CompactModel, Half
from mos_model.config import EmbedderConfig, MixtureConfig, ModelConfig
from mos_model.embedder import Embedder
from mos_model.errors import MosError
from mos_model.header import find_checkpoint
from training.data.crop_batches import IdentityPool
from training.data.records import DataSet
from training.data.scene_batches import ScenePool
from training.objectives.base import Objective
from training.objectives.embedding import Embedding
from training.objectives.proposing import Proposing
from training.pretrained import start_embedder, start_proposer

WINDOWS, CROPS = 16, 64
NEEDS: dict[Half, str] = {"proposer": "boxes of people", "embedder": "two or more people with several crops each"}


def halves_to_train(data: list[DataSet], only: Half | None) -> list[Half]:
    taught: dict[Half, bool] = {
        "proposer": _has_boxes(data),
        "embedder": len(IdentityPool(data).people) > 1,
    }
    wanted = [only] if only else list(taught)
    if halves := [half for half in wanted if taught[half]]:
        return halves
    raise MosError(f"The data has nothing to train on. Add a data set with {' or '.join(NEEDS[h] for h in wanted)}.")


def starting_model(halves: list[Half], start: Path | None, plain: bool) -> CompactModel:
    """Without `start`, the trained halves begin from their backbones, and the other is the starter's."""
    if start:
        return load_checkpoint(find_checkpoint(start))
    model = CompactModel(ModelConfig(embedder=EmbedderConfig(mixture=MixtureConfig(plain=plain))))
    if "proposer" in halves:
        start_proposer(model.proposer)
    if "embedder" in halves:
        start_embedder(_embedder(model))
    for half in NEEDS.keys() - halves:
        take_from_starter(model, half)
    return model


def take_from_starter(model: CompactModel, half: Half) -> None:
    model.take(half, load_checkpoint(STARTER))


def objectives_of(
    model: CompactModel, halves: list[Half], data: list[DataSet], batch: int | None
) -> dict[str, Objective[Any]]:
    """By the name under which the checkpoint keeps their activation ranges."""
    scenes = ScenePool(data) if _has_boxes(data) else None
    objectives: dict[str, Objective[Any]] = {}
    if scenes and "proposer" in halves:
        objectives["proposer"] = Proposing(model.proposer, scenes, batch or WINDOWS)
    if "embedder" in halves:
        domain = model.config.domain_number(None)
        embedding = Embedding(_embedder(model), domain, IdentityPool(data), scenes, batch or CROPS)
        objectives[model.ranges_key(domain)] = embedding
    return objectives


def _embedder(model: CompactModel) -> Embedder:
    assert isinstance(model.embedder, Embedder)
    return model.embedder


def _has_boxes(data: list[DataSet]) -> bool:
    return any(len(scene.boxes) for part in data for scene in part.scenes)
