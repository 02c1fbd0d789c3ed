"""A model's two graphs, tensors in and tensors out, with the domain and its routes fixed."""

import torch
from torch import Tensor, nn

from export.manifest import Graph, Manifest, Runtime
from mos_model.compact import CompactModel
from mos_model.crop_embedder import CropEmbedder
from mos_model.paper import PaperModel
from mos_model.proposer import Proposer
from mos_model.router import TASKS
from mos_model.strangers import StrangerTail

INPUT = "pixels"
OUTPUTS: dict[Graph, list[str]] = {"proposer": ["confidences", "boxes"], "embedder": ["vectors", "margins"]}


class ProposerGraph(nn.Module):
    def __init__(self, proposer: Proposer) -> None:
        super().__init__()
        self.proposer = proposer

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        logits, boxes = self.proposer(pixels)
        return logits.sigmoid(), boxes


class DetectorGraph(nn.Module):
    """The `paper` preset's proposer: one scene of any size, to its boxes after both heads and their suppression."""

    def __init__(self, model: PaperModel, domain: int, live_routes: bool) -> None:
        super().__init__()
        self.model, self.domain = model, domain
        self.routes = None if live_routes else model.embedder.routes(domain)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        sides = pixels[0, 0, :, 0], pixels[0, :, 0, 0]
        extent = torch.stack([torch.ones_like(side.float()).sum() for side in sides])  # so that a trace fixes no size
        (found,) = self.model.detect_at_least_one(self.model.maps(pixels), extent[None], self.domain, self.routes)
        return found.scores[None], found.boxes[None]


class EmbedderGraph(nn.Module):
    def __init__(self, embedder: CropEmbedder, domain: int, live_routes: bool) -> None:
        super().__init__()
        self.embedder, self.domain = embedder, domain
        self.routes = None if live_routes else embedder.routes(domain)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        return self.embedder(pixels, self.domain, self.routes)


def graphs_of(model: CompactModel | PaperModel, domain: int, live_routes: bool = False) -> dict[Graph, nn.Module]:
    """With `live_routes` the router chooses for each crop, which runs but does not export."""
    finder = (
        DetectorGraph(model, domain, live_routes) if isinstance(model, PaperModel) else ProposerGraph(model.proposer)
    )
    return {"proposer": finder.eval(), "embedder": EmbedderGraph(model.embedder, domain, live_routes).eval()}


def describe(model: CompactModel | PaperModel, domain: int, runtime: Runtime, fingerprint: str) -> Manifest:
    """The manifest, but for the graphs' hashes."""
    config = model.config
    routes = {
        task: {"+".join(str(block + 1) for block in kept): gate for kept, gate in gates.items()}
        for task, gates in zip(TASKS, model.embedder.routes(domain), strict=False)
    }
    return Manifest(
        runtime=runtime,
        fingerprint=fingerprint,
        preset=config.preset,
        domain=config.domains[domain],
        routes=routes,
        crop_height=config.embedder.crop_height,
        crop_width=config.embedder.crop_width,
        dimensions=config.embedder.dimensions,
        window=model.network.size if isinstance(model, PaperModel) else model.proposer.config.window,
        strangers=StrangerTail(*model.embedder.stranger_tail[domain].tolist()),
        sha256={},
    )
