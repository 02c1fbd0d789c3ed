"""CUDA against the CPU. Free of FAISS, PyAV and Gradio, so that a machine with only PyTorch can run it."""

import json
from typing import get_args

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from export.graphs import graphs_of
from export.torch_runner import TorchRunner
from mos_model.compact import CompactModel
from mos_model.config import ModelConfig, Variant
from mos_model.proposer import STRIDES, cell_centres
from training import loop
from training.losses.dense import dense_losses
from training.losses.triplet import batch_hard_triplet
from training.objectives.base import Objective, groups

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
SHAPES = {"proposer": (2, 256, 256, 3), "embedder": (64, 140, 70, 3)}


def pixels_for(graph):
    return np.random.default_rng(0).integers(0, 256, SHAPES[graph], np.uint8)


@pytest.fixture
def model():
    torch.manual_seed(0)
    return CompactModel(ModelConfig())


@pytest.mark.parametrize("runtime", ["torchscript", "onnx"])
def test_a_bundle_on_cuda_agrees_with_the_cpu(model, runtime, tmp_path):
    pytest.importorskip("cv2")
    if (
        runtime == "onnx"
        and "CUDAExecutionProvider" not in pytest.importorskip("onnxruntime").get_available_providers()
    ):
        pytest.skip("needs ONNX Runtime's CUDA provider")
    from export.bundle import Bundle
    from export.exporter import export_bundle
    from tests.small_model import saved

    export_bundle(saved(model, tmp_path / "model.safetensors"), tmp_path / "bundle", runtime=runtime)
    for graph in SHAPES:
        cpu, cuda = (Bundle.open(tmp_path / "bundle", device).runner(graph) for device in ("cpu", "cuda"))
        assert cuda.on_gpu
        for got, wanted in zip(cuda(pixels_for(graph)), cpu(pixels_for(graph)), strict=True):
            np.testing.assert_allclose(got, wanted, rtol=1e-2, atol=1e-2 * np.abs(wanted).max())


def test_live_routes_on_cuda_agree_with_the_cpu(model):
    graph, crops = graphs_of(model, 0, live_routes=True)["embedder"], pixels_for("embedder")
    wanted, _ = TorchRunner(graph, "cpu", 0)(crops)
    got, _ = TorchRunner(graph, "cuda", 0)(crops)
    assert np.median((got * wanted).sum(1)) > 0.999


class OneBatch(Objective):
    """The full-size model and its losses, on one batch of noise."""

    def __init__(self, model):
        super().__init__()
        self.model = model

    def parameter_groups(self):
        return groups(self.parameters(), 1e-4, 0)

    def draw(self, rng):
        return [torch.from_numpy(pixels_for(graph)) for graph in SHAPES]

    def losses(self, batch, progress):
        scenes, crops = (pixels.cuda() for pixels in batch)
        cells = torch.cat([s * cell_centres(torch.empty(256 // s, 256 // s)) for s in STRIDES]).cuda()
        person, people = torch.tensor([[40.0, 30, 80, 140]]).cuda(), torch.arange(64).cuda() // 4
        detection, identity = self.model.embedder.mix(crops, 0, None)
        logits = self.model.embedder.embedding.person_logit(detection.float(), 0)
        return dense_losses(*self.model.proposer(scenes), cells, [person] * 2, [person[:0]] * 2) | {
            "triplet": batch_hard_triplet(identity.float(), people),
            "detection": F.binary_cross_entropy_with_logits(logits, (people % 2).float()),
        }

    def finish(self, rng):
        return {}


def test_the_full_size_model_trains_and_resumes_in_mixed_precision(model, tmp_path):
    objective = OneBatch(model)
    for steps in (20, 60):
        loop.fit([objective], steps, 0, tmp_path, torch.device("cuda"))
    first, *_, last = map(json.loads, (tmp_path / loop.METRICS_NAME).read_text().splitlines())
    assert last["step"] == 60
    assert last["triplet"] < first["triplet"]
    assert last["proposer_box"] < first["proposer_box"]


@pytest.mark.parametrize("variant", get_args(Variant))
def test_an_snr_preset_trains_adapts_and_scores(variant, tmp_path, capsys):
    pytest.importorskip("cv2")
    timm = pytest.importorskip("timm")
    from tests.training.figures import call, write_crops
    from training import adapt, evaluate, train

    crops, cuda = write_crops(tmp_path / "crops", np.random.default_rng(0)), ("--device", "cuda")
    torch.save(timm.create_model("resnet18").state_dict(), tmp_path / "weights.pth")
    new = "--preset", "resnet18-snr", "--variant", variant, "--weights", tmp_path / "weights.pth"
    assert call(train, *new, "--data", crops, "--out", tmp_path / "source", "--steps", 60, *cuda) == 0
    start = "--model", tmp_path / "source", "--source", crops
    assert call(adapt, crops, *start, "--out", tmp_path / "adapted", "--steps", 5, *cuda) == 0
    assert call(evaluate, crops, "--model", tmp_path / "adapted", "--json", *cuda) == 0
    assert json.loads(capsys.readouterr().out)["mAP"] > 80
