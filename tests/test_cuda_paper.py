"""The `paper` preset on CUDA. Free of FAISS, PyAV and Gradio, and of downloads."""

import json

import numpy as np
import pytest
import torch

from export.bundle import Bundle
from export.eager import eager_bundle
from export.exporter import export_bundle
from export.trust import trust
from mos_model.checkpoint import load_model
from tests.small_model import saved, small_paper_model
from tests.training.figures import call, changed, figure, street, write_streets
from training import loop, train

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
SCENE, BOXES = street([0, 1, 2], np.random.default_rng(0))


@pytest.fixture
def start(tmp_path):
    model = small_paper_model(width=8)
    model.first.classifier.bias.data[1] = 2
    return saved(model, tmp_path / "start.safetensors")


def test_a_step_trains_every_part_and_the_model_answers(start, tmp_path):
    data, out = write_streets(tmp_path / "streets", np.random.default_rng(0)), tmp_path / "run"
    options = "--steps", 1, "--accumulate", 2, "--rate", 1, "--device", "cuda"
    assert call(train, "--data", data, "--model", start, "--out", out, *options) == 0
    assert json.loads((out / loop.METRICS_NAME).read_text())["identity"] > 0
    weights = "embedder.trunk.1.0.narrow.conv", "rpn.hidden", "first.classifier", "embedder.head.of_mixture"
    assert changed(load_model(start), load_model(out / "model.safetensors")) >= {f"{name}.weight" for name in weights}
    bundle = eager_bundle(out / "model.safetensors", "cuda", live_routes=True)
    _, confidences, vectors = bundle.searchable(SCENE)
    assert len(confidences)
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), confidences, atol=1e-3)
    assert np.linalg.norm(bundle.embed_box(SCENE, BOXES[0])) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("runtime", ["torchscript", "onnx"])
def test_a_bundle_on_cuda_agrees_with_the_cpu(start, runtime, tmp_path):
    if runtime == "onnx" and not pytest.importorskip("export.onnx_runner").cuda_present():
        pytest.skip("needs ONNX Runtime's CUDA provider")
    export_bundle(start, tmp_path / "bundle", runtime=runtime)
    trust(tmp_path / "bundle")
    cpu, cuda = (Bundle.open(tmp_path / "bundle", device) for device in ("cpu", "cuda"))
    crops = [figure(person, np.random.default_rng(0)) for person in range(3)]
    np.testing.assert_allclose(cuda.embed(crops)[0], cpu.embed(crops)[0], atol=2e-2)
    assert cuda.find_people(SCENE)[1][0] == pytest.approx(cpu.find_people(SCENE)[1][0], abs=2e-2)
