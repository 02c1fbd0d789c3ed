"""A checkpoint run as a bundle is, without exporting it."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from export.bundle import Bundle, Runner
from export.graphs import describe, graphs_of
from export.manifest import Graph, Manifest
from export.torch_runner import TorchRunner
from mos_model.checkpoint import load_model
from mos_model.command import Device
from mos_model.devices import mixed_precision, torch_device
from mos_model.header import fingerprint
from mos_model.paper import PaperModel
from mos_model.resizing import fit_scene


class _MixedPrecision(nn.Module):
    def __init__(self, graph: nn.Module) -> None:
        super().__init__()
        self.graph = graph

    def forward(self, pixels: Tensor) -> list[Tensor]:
        with mixed_precision(pixels.device):
            return [output.float() for output in self.graph(pixels)]


class _PaperBundle(Bundle):
    """It is scored as DAPS is: people are embedded inside their scenes, where an index embeds their crops."""

    def __init__(
        self, manifest: Manifest, load: Callable[[Graph], Runner], model: PaperModel, device: Device, live_routes: bool
    ) -> None:
        super().__init__(manifest, load)
        self._device, self._domain = torch_device(device), model.config.domain_number(None)
        self._model = model.to(self._device)
        self._routes = None if live_routes else model.embedder.routes(self._domain)

    @torch.inference_mode()
    def searchable(self, scene: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each vector is as long as its confidence."""
        with mixed_precision(self._device):
            maps, extent, scale = self._maps(scene)
            (found,) = self._model.detect(maps, extent[None], self._domain, self._routes)
        boxes, scores, vectors = (column.cpu().numpy() for column in found)
        return boxes / scale, scores, scores[:, None] * vectors

    @torch.inference_mode()
    def embed_box(self, scene: np.ndarray, box: np.ndarray) -> np.ndarray:
        with mixed_precision(self._device):
            maps, _, scale = self._maps(scene)
            boxes = torch.tensor(box * scale, dtype=torch.float32, device=self._device)[None]
            return self._model.second_head(maps, [boxes], self._domain, self._routes).vectors[0].cpu().numpy()

    def _maps(self, scene: np.ndarray) -> tuple[Tensor, Tensor, np.ndarray]:
        pixels, scale = fit_scene(scene, self._model.network.size)
        extent = torch.tensor(pixels.shape[1::-1], dtype=torch.float32, device=self._device)
        return self._model.maps(torch.tensor(pixels, device=self._device)[None]), extent, scale


def eager_bundle(checkpoint: Path, device: Device, live_routes: bool = False) -> Bundle:
    """In the domain last adapted to, and in the precision that it trains in."""
    model = load_model(checkpoint)
    domain = model.config.domain_number(None)
    graphs = graphs_of(model, domain, live_routes)
    manifest = describe(model, domain, "torchscript", fingerprint(checkpoint))

    def load(graph: Graph) -> Runner:
        return TorchRunner(_MixedPrecision(graphs[graph]), device, threads=0)

    if isinstance(model, PaperModel):
        return _PaperBundle(manifest, load, model, device, live_routes)
    return Bundle(manifest, load)
