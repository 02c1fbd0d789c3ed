"""The checkpoint format: one safetensors file, with its configuration and version in the header."""

import json
from dataclasses import asdict
from pathlib import Path

import torch
from safetensors.torch import load_file, save
from torch import Tensor

from mos_model.compact import CompactModel
from mos_model.config import PAPER, ModelConfig
from mos_model.errors import MosError
from mos_model.files import replacing
from mos_model.header import FORMAT_VERSION, HEADER_KEY, reading_checkpoint
from mos_model.model import Model
from mos_model.paper import PaperModel

SCALE_SUFFIX = ":scale"
LARGE_MATRIX = 65_536


def save_checkpoint(model: Model, path: Path, *, int8: bool = False) -> None:
    """With `int8`, large matrices are stored as bytes with one scale per output channel: a quarter of the size."""
    tensors = {}
    for name, tensor in model.state_dict().items():
        tensor = tensor.detach().cpu().contiguous()
        if int8 and tensor.numel() >= LARGE_MATRIX:
            tensors[name], tensors[name + SCALE_SUFFIX] = _quantise(tensor)
        else:
            tensors[name] = tensor
    header = {"format": FORMAT_VERSION, "config": asdict(model.config), "ranges": model.activation_ranges}
    write_tensors(path, tensors, {HEADER_KEY: json.dumps(header)})


def write_tensors(path: Path, tensors: dict[str, Tensor], header: dict[str, str]) -> None:
    with replacing(path) as partial:
        partial.write_bytes(save(tensors, header))  # `save_file` does not report a full disk as an OSError


def load_checkpoint(path: Path) -> CompactModel:
    """For what needs a proposer and an embedder that are apart."""
    model = load_model(path)
    if not isinstance(model, CompactModel):
        raise MosError(f"{path} is of the preset {PAPER}, which cannot be used for this. Name a model of another.")
    return model


def load_model(path: Path) -> CompactModel | PaperModel:
    """The model, on the CPU and in evaluation mode."""
    with reading_checkpoint(path) as header:
        tensors = load_file(path)
        for name in [name for name in tensors if name.endswith(SCALE_SUFFIX)]:
            matrix = name.removesuffix(SCALE_SUFFIX)
            tensors[matrix] = tensors[matrix] * tensors.pop(name)
        config = ModelConfig.from_dict(header["config"])
        model = PaperModel(config) if config.preset == PAPER else CompactModel(config)
        model.load_state_dict(tensors)
        model.activation_ranges = header["ranges"]
    return model.eval()


def _quantise(matrix: Tensor) -> tuple[Tensor, Tensor]:
    per_channel = tuple(range(1, 4)) if matrix.dim() == 4 else (-1,)
    scale = matrix.abs().amax(per_channel, keepdim=True).clamp(min=1e-12) / 127
    return (matrix / scale).round().to(torch.int8), scale
