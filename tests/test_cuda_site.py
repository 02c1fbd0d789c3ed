"""Adaptation without a source, on a GPU."""

import json

import numpy as np
import pytest
import torch

from mos_model.checkpoint import load_checkpoint
from tests.small_model import saved, small_model
from tests.training.figures import call, changed, write_crops
from training import adapt

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")


def test_a_site_is_trained_on_regrouped_and_judged(tmp_path, monkeypatch):
    monkeypatch.setattr("training.objectives.self_training.REGROUP_STEPS", 4)
    site, out, model = (
        write_crops(tmp_path / "site", np.random.default_rng(0), range(8)),
        tmp_path / "out",
        small_model(),
    )
    model.embedder.threshold.fill_(-5)
    start = saved(model, tmp_path / "start.safetensors")
    assert call(adapt, site, "--model", start, "--out", out, "--steps", 12, "--device", "cuda") == 0
    assert json.loads((out / "verdict.json").read_text())["reason"] == "too few people"
    adapted = load_checkpoint(out / "rejected.safetensors").embedder
    assert {"trunk.0.qkv.weight", "axes"} <= changed(model.with_domain("site").embedder, adapted)
    assert all(tensor.isfinite().all() for tensor in adapted.state_dict().values())
