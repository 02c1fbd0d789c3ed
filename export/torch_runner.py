"""Running a graph on torch: a TorchScript file, or an eager module."""

import warnings
from pathlib import Path

import numpy as np
import torch
from torch import nn

from mos_model.command import Device
from mos_model.devices import torch_device


class TorchRunner:
    def __init__(self, graph: Path | nn.Module, device: Device, threads: int) -> None:
        self._device, self._threads = torch_device(device), threads
        self.on_gpu = self._device.type == "cuda"
        if isinstance(graph, Path):
            with warnings.catch_warnings(action="ignore", category=FutureWarning):
                self._module = torch.jit.load(graph, map_location=self._device)
        else:
            self._module = graph.to(self._device)

    def __call__(self, pixels: np.ndarray) -> list[np.ndarray]:
        if self._threads:
            torch.set_num_threads(self._threads)
        with torch.inference_mode(), torch.jit.optimized_execution(False):  # it would profile every new size
            return [output.cpu().numpy() for output in self._module(torch.tensor(pixels, device=self._device))]
