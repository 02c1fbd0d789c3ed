"""A checkpoint run as a bundle is, without exporting it."""

from pathlib import Path

from torch import Tensor, nn

from export.bundle import Bundle
from export.graphs import describe, graphs_of
from export.torch_runner import TorchRunner
from mos_model.checkpoint import load_checkpoint
from mos_model.command import Device
from mos_model.devices import mixed_precision
from mos_model.header import fingerprint


class _MixedPrecision(nn.Module):
    def __init__(self, graph: nn.Module) -> None:
        super().__init__()
        self.graph = graph

    def forward(self, pixels: Tensor) -> list[Tensor]:
        with mixed_precision(pixels.device):
            return [output.float() for output in self.graph(pixels)]


def eager_bundle(checkpoint: Path, device: Device, live_routes: bool = False) -> Bundle:
    """In the domain last adapted to, and in the precision that it trains in."""
    model = load_checkpoint(checkpoint)
    domain = model.config.domain_number(None)
    graphs = graphs_of(model, domain, live_routes)
    manifest = describe(model, domain, "torchscript", fingerprint(checkpoint))
    return Bundle(manifest, lambda graph: TorchRunner(_MixedPrecision(graphs[graph]), device, threads=0))
