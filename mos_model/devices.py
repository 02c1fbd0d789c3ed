"""Choosing torch's device, and its precision."""

import torch

from mos_model.command import Device
from mos_model.errors import NO_GPU, MosError


def torch_device(device: Device) -> torch.device:
    if device == "cuda" and not torch.cuda.is_available():
        raise MosError(NO_GPU)
    return torch.device("cuda" if device != "cpu" and torch.cuda.is_available() else "cpu")


def half_precision(device: torch.device) -> torch.dtype | None:
    """The 16-bit type that this hardware computes natively, if any."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else None


def mixed_precision(device: torch.device) -> torch.autocast:
    precision = half_precision(device)
    return torch.autocast(device.type, precision, enabled=precision is not None)
