"""A model's two graphs, tensors in and tensors out, with the domain and its routes fixed."""

from torch import Tensor, nn

from export.manifest import Graph, Manifest, Runtime
from mos_model.compact import CompactModel
from mos_model.crop_embedder import CropEmbedder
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


class EmbedderGraph(nn.Module):
    def __init__(self, embedder: CropEmbedder, domain: int, live_routes: bool) -> None:
        super().__init__()
        self.embedder, self.domain = embedder, domain
        self.routes = None if live_routes else embedder.routes(domain)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        return self.embedder(pixels, self.domain, self.routes)


def graphs_of(model: CompactModel, domain: int, live_routes: bool = False) -> dict[Graph, nn.Module]:
    """With `live_routes` the router chooses for each crop, which runs but does not export."""
    return {
        "proposer": ProposerGraph(model.proposer).eval(),
        "embedder": EmbedderGraph(model.embedder, domain, live_routes).eval(),
    }


def describe(model: CompactModel, domain: int, runtime: Runtime, fingerprint: str) -> Manifest:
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
        window=config.proposer.window,
        strangers=StrangerTail(*model.embedder.stranger_tail[domain].tolist()),
        sha256={},
    )
