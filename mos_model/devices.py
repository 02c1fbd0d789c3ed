"""Choosing torch's device."""

import torch

from mos_model.command import Device
from mos_model.errors import NO_GPU, MosError


def torch_device(device: Device) -> torch.device:
    if device == "cuda" and not torch.cuda.is_available():
        raise MosError(NO_GPU)
    return torch.device("cuda" if device != "cpu" and torch.cuda.is_available() else "cpu")
