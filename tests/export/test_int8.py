import numpy as np
import onnx
import pytest
import torch
from torch import nn

from export.bundle import Bundle
from export.exporter import export_bundle
from export.int8 import Int8Linear
from tests.small_model import saved, small_model
from training.calibration import activation_ranges

CROPS = np.random.default_rng(0).integers(0, 256, (9, 28, 14, 3), np.uint8)


@pytest.mark.parametrize("seed", range(5))
def test_a_layer_is_within_its_rounding_of_the_float_one(seed):
    torch.manual_seed(seed)
    layer, x = nn.Linear(24, 7).requires_grad_(False), 4 * torch.rand(3, 5, 24) - 1
    rounded = Int8Linear(layer, -1, 3)
    bound = rounded.step / 2 * layer.weight.abs().sum(1) + rounded.steps / 2 * (x.abs() + rounded.step).sum(2, True)
    assert ((rounded(x) - layer(x)).abs() <= bound).all()
    assert 2 * 255 * int(rounded.weights.abs().max()) < 2**15


@pytest.mark.parametrize(("widened", "quantised"), [(1, True), (1000, False)])
def test_a_bundle_is_in_int8_only_if_it_agrees_with_the_model(tmp_path, widened, quantised):
    model = small_model().requires_grad_(False)
    with activation_ranges(model.embedder) as ranges:
        wanted, _ = model.embedder(torch.from_numpy(CROPS), 0, model.embedder.routes(0))
    model.activation_ranges[model.ranges_key(0)] = {
        name: [widened * e for e in edges] for name, edges in ranges.items()
    }
    export_bundle(saved(model, tmp_path / "model.safetensors"), tmp_path / "bundle")

    assert {path.name for path in (tmp_path / "bundle").iterdir()} == {
        "manifest.json",
        "proposer.onnx",
        "embedder.onnx",
    }
    nodes = onnx.load(tmp_path / "bundle/embedder.onnx").graph.node
    assert any(node.op_type == "QuantizeLinear" for node in nodes) == quantised
    bundle = Bundle.open(tmp_path / "bundle", "cpu")
    vectors, _ = bundle.embed(CROPS)
    assert (vectors * wanted.numpy()).sum(1).min() > 0.99
    np.testing.assert_allclose(bundle.embed(CROPS[4:5])[0], vectors[4:5], atol=1e-5)


def test_a_bundle_stays_in_float_if_only_its_margins_would_move(tmp_path):
    model = small_model().requires_grad_(False)
    with activation_ranges(model.embedder) as ranges:
        model.embedder(torch.from_numpy(CROPS), 0, model.embedder.routes(0))
    model.activation_ranges[model.ranges_key(0)] = ranges
    model.embedder.embedding.length_norm.layers[0].weight.fill_(1e3)
    export_bundle(saved(model, tmp_path / "model.safetensors"), tmp_path / "bundle")
    assert all(node.op_type != "QuantizeLinear" for node in onnx.load(tmp_path / "bundle/embedder.onnx").graph.node)
