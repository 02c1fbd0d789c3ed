"""The checkpoint format: one safetensors file, with its configuration and version in the header."""

import json
from dataclasses import asdict
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from mos_model.compact import CompactModel
from mos_model.config import ModelConfig
from mos_model.errors import MosError
from mos_model.files import replacing

FORMAT_VERSION = 1
HEADER_KEY = "mos_search"
SCALE_SUFFIX = ":scale"
LARGE_MATRIX = 65_536


def save_checkpoint(model: CompactModel, path: Path, *, int8: bool = False) -> None:
    """With `int8`, large matrices are stored as bytes with one scale per output channel: a quarter of the size."""
    tensors = {}
    for name, tensor in model.state_dict().items():
        tensor = tensor.detach().cpu().contiguous()
        if int8 and tensor.numel() >= LARGE_MATRIX:
            tensors[name], tensors[name + SCALE_SUFFIX] = _quantise(tensor)
        else:
            tensors[name] = tensor
    header = {"format": FORMAT_VERSION, "config": asdict(model.config), "ranges": model.activation_ranges}
    with replacing(path) as partial:
        save_file(tensors, partial, {HEADER_KEY: json.dumps(header)})


def load_checkpoint(path: Path) -> CompactModel:
    """The model, on the CPU and in evaluation mode."""
    try:
        with safe_open(path, "pt") as file:
            header = json.loads(file.metadata()[HEADER_KEY])
            if header["format"] > FORMAT_VERSION:
                raise MosError(
                    f"{path} is a checkpoint of format {header['format']}, and this release reads up to "
                    f"{FORMAT_VERSION}. Upgrade MoS Search."
                )
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a dict)
        for name in [name for name in tensors if name.endswith(SCALE_SUFFIX)]:
            matrix = name.removesuffix(SCALE_SUFFIX)
            tensors[matrix] = tensors[matrix] * tensors.pop(name)
        model = CompactModel(ModelConfig.from_dict(header["config"]))
        model.load_state_dict(tensors)
        model.activation_ranges = header["ranges"]
    except (OSError, SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
        cause = str(error).partition("\n")[0]
        raise MosError(f"{path} is not a whole MoS Search checkpoint ({cause}). Name another model.") from error
    return model.eval()


def _quantise(matrix: Tensor) -> tuple[Tensor, Tensor]:
    per_channel = tuple(range(1, 4)) if matrix.dim() == 4 else (-1,)
    scale = matrix.abs().amax(per_channel, keepdim=True).clamp(min=1e-12) / 127
    return (matrix / scale).round().to(torch.int8), scale
