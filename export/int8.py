"""An embedder's transformer blocks with their matrix products in int8, for ONNX Runtime.

The scales come from the checkpoint's activation ranges, so a vector does not depend on the other crops in its batch.
"""

from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn

from mos_model.compact import Ranges
from mos_model.crop_embedder import CropEmbedder
from mos_model.vit import Block

LARGEST_WEIGHT, LARGEST_INPUT = 64, 255
"""Without VNNI, a processor adds pairs of products in 16 bits, which larger weights would overflow."""


class _Product(torch.autograd.Function):
    """Exports as the nodes that ONNX Runtime fuses into one product of integers, with its output left in float."""

    @staticmethod
    def forward(_: Any, x: Tensor, step: Tensor, zero: Tensor, weights: Tensor, steps: Tensor, zeros: Tensor) -> Tensor:
        levels = ((x / step).round() + zero).clamp(0, LARGEST_INPUT)
        return ((levels - zero) * step) @ ((weights - zeros) * steps)

    @staticmethod
    def symbolic(graph: Any, x: Any, step: Any, zero: Any, *weights: Any) -> Any:
        rounded = graph.op("DequantizeLinear", graph.op("QuantizeLinear", x, step, zero), step, zero)
        return graph.op("MatMul", rounded, graph.op("DequantizeLinear", *weights, axis_i=1))


class Int8Linear(nn.Module):
    def __init__(self, layer: nn.Linear, low: float, high: float) -> None:
        super().__init__()
        low, high = min(low, 0), max(high, 1e-6)
        step = (high - low) / LARGEST_INPUT
        steps = layer.weight.detach().abs().amax(1).clamp(min=1e-12) / LARGEST_WEIGHT
        self.register_buffer("step", torch.tensor(step))
        self.register_buffer("zero", torch.tensor(round(-low / step), dtype=torch.uint8))
        self.register_buffer("weights", (layer.weight.detach().T / steps).round().to(torch.int8).contiguous())
        self.register_buffer("steps", steps)
        self.register_buffer("zeros", torch.zeros(len(steps), dtype=torch.int8))
        self.bias = layer.bias

    def forward(self, x: Tensor) -> Tensor:
        return _Product.apply(x, *self.buffers()) + self.bias


def in_int8(embedder: CropEmbedder, ranges: Ranges) -> CropEmbedder | None:
    """A copy, or None if it has no such layer whose range was measured.

    The first block stays in float: its outliers would cause more error than all the other blocks together.
    """
    blocks = [(name, block) for name, block in embedder.named_modules() if isinstance(block, Block)]
    chosen = [
        (name, part)
        for name, block in blocks[1:]
        for part, layer in block.named_children()
        if isinstance(layer, nn.Linear) and f"{name}.{part}" in ranges
    ]
    if not chosen:
        return None
    copy = deepcopy(embedder)
    for name, part in chosen:
        block = copy.get_submodule(name)
        setattr(block, part, Int8Linear(getattr(block, part), *ranges[f"{name}.{part}"][:2]))
    return copy
