"""MoS's adaptation on CUDA. Free of FAISS, PyAV and Gradio, and of downloads."""

import json

import numpy as np
import pytest
import torch

from export.bundle import Bundle
from tests.small_model import saved, small_model, small_paper_model
from tests.training.figures import call, write_streets
from training import adapt, loop

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


@pytest.mark.parametrize("make", [small_paper_model, small_model])
def test_a_run_labels_the_site_and_trains_on_both_domains(make, tmp_path, monkeypatch):
    boxes = np.float32([[4, 8, 24, 48], [36, 8, 56, 48]])
    monkeypatch.setattr(Bundle, "find_people", lambda *_: (boxes, np.float32([0.9, 0.8])))
    model, data = make(), write_streets(tmp_path / "streets", np.random.default_rng(0))
    if make is small_paper_model:
        model.first.classifier.bias.data[1] = 9
    start = "--method", "mos", "--model", saved(model, tmp_path / "start.safetensors"), "--source", data
    options = "--steps", 6, "--accumulate", 2, "--confident", 0.01, "--doubtful", 0.01, "--device", "cuda"
    assert call(adapt, data, *start, *options, "--out", tmp_path / "run") == 0
    line = json.loads((tmp_path / "run" / loop.METRICS_NAME).read_text())
    assert min(line["pseudo_boxes"], line["target_identity"], line["contrastive"], abs(line["gradient_cosine"])) > 0
