"""Looking inside a checkpoint's embedder."""

from collections.abc import Callable, Iterable
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from export.manifest import is_bundle
from mos_model.checkpoint import load_model
from mos_model.command import Device
from mos_model.compact import CompactModel
from mos_model.devices import torch_device
from mos_model.errors import MosError
from mos_model.header import find_checkpoint
from mos_model.paper import PaperModel
from mos_model.resizing import resize

BATCH = 32


def open_checkpoint(model: Path) -> CompactModel | PaperModel:
    if is_bundle(model):
        raise MosError(f"{model} is a bundle, which shows no stages and has one domain. Name its checkpoint.")
    return load_model(find_checkpoint(model))


class Stages:
    """In the domain last adapted to, and in full precision: rounding would pass for a channel's variance."""

    def __init__(self, model: Path, device: Device) -> None:
        loaded = open_checkpoint(model)
        self._device = torch_device(device)
        self._embedder, self._domain = loaded.embedder.to(self._device), loaded.config.domain_number(None)
        self._size = loaded.config.embedder.crop_width, loaded.config.embedder.crop_height

    @torch.inference_mode()
    def measure(self, crops: Iterable[np.ndarray], summary: Callable[[Tensor], Tensor]) -> list[np.ndarray]:
        """For each stage, the `summary` of its (n, channels, rows, columns) maps, with one row for each crop."""
        resized, batches = (resize(crop, *self._size) for crop in crops), []
        while batch := list(islice(resized, BATCH)):
            maps = self._embedder.stages(torch.from_numpy(np.stack(batch)).to(self._device), self._domain)
            batches.append([summary(stage).cpu().numpy() for stage in maps])
        return [np.concatenate(stage) for stage in zip(*batches, strict=True)]
