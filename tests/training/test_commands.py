"""train, pack and evaluate, on a small model and drawn data."""

import json

import numpy as np
import pytest
import torch

from mos_model.checkpoint import load_checkpoint
from mos_model.embedder import ACCEPT_ALL
from tests.small_model import saved, small_model
from tests.training.data.drawing import save
from tests.training.figures import PEOPLE, call, changed, figure, write_crops
from training import calibration, evaluate, loop, pack, train
from training.objectives.embedding import Embedding


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("work"), np.random.default_rng(0)
    write_crops(folder / "crops", rng)
    (folder / "scenes/labels").mkdir(parents=True)
    for n in range(4):
        scene = np.full((64, 128, 3), 90, np.uint8)
        scene[16:48, 16 * n : 16 * n + 16] = figure(n, rng)
        save(folder / f"scenes/images/{n}.png", scene)
        (folder / f"scenes/labels/{n}.txt").write_text(f"0 {(n + 0.5) / 8} .5 .125 .5")
    saved(small_model(), folder / "start.safetensors")
    return folder


@pytest.fixture(autouse=True)
def _measure_little(monkeypatch):
    monkeypatch.setattr(calibration, "SCENE_PEOPLE", 20)


def run(work, out, *data, steps=2, more=()):
    start = "--model", work / "start.safetensors", "--device", "cpu"
    return call(train, "--data", *(work / name for name in data), "--out", out, "--steps", steps, *start, *more)


def test_crops_and_boxes_train_both_halves_and_both_mixtures(work, tmp_path):
    assert run(work, tmp_path, "crops", "scenes") == 0
    model = load_checkpoint(tmp_path / "model.safetensors")
    embedder = "mixture.router.gate.weight", "embedding.detection_projection.weight", "axes", "sample_features"
    assert changed(small_model(), model) >= {"proposer.outputs.0.weight", *(f"embedder.{name}" for name in embedder)}
    assert ACCEPT_ALL < model.embedder.threshold[0] <= 0
    assert set(model.activation_ranges) == {"proposer", "embedder/source"}
    line = json.loads((tmp_path / loop.METRICS_NAME).read_text())
    assert {"identity", "triplet", "detection", "proposer_score", "proposer_box"} <= set(line)


def test_crops_alone_teach_the_embedder_and_it_then_rejects_nobody(work, tmp_path, capsys):
    assert run(work, tmp_path, "crops", steps=40) == 0
    model = load_checkpoint(tmp_path / "model.safetensors")
    assert not changed(small_model().proposer, model.proposer)
    assert model.embedder.threshold[0] == ACCEPT_ALL
    assert call(evaluate, work / "crops", "--model", tmp_path, "--json") == 0
    scores = json.loads(capsys.readouterr().out)
    assert scores["mAP"] > 90
    assert scores["queries"] == 4 * PEOPLE


def test_a_stopped_run_ends_as_an_unbroken_one(work, tmp_path, monkeypatch):
    assert run(work, tmp_path / "whole", "crops", steps=4) == 0
    with monkeypatch.context() as patch:
        real = Embedding.losses

        def stopping(self, batch, progress):
            if progress >= 0.5:
                raise KeyboardInterrupt
            return real(self, batch, progress)

        patch.setattr(loop, "SAVE_EVERY_S", 0)
        patch.setattr(Embedding, "losses", stopping)
        assert run(work, tmp_path / "broken", "crops", steps=4) == 130
    assert run(work, tmp_path / "broken", "crops", steps=4) == 0
    whole, resumed = (load_checkpoint(tmp_path / name / "model.safetensors") for name in ("whole", "broken"))
    assert not changed(whole, resumed)


def test_mistakes_get_one_line_and_overwrite_nothing(work, tmp_path, capsys):
    assert run(work, tmp_path / "run", "crops") == 0
    before = (tmp_path / "run/model.safetensors").read_bytes()
    capsys.readouterr()
    for attempt, message in [
        (lambda: run(work, tmp_path / "run", "crops", steps=3), "another --steps"),
        (lambda: run(work, tmp_path, "crops"), "holds other files"),
        (lambda: run(work, tmp_path / "new", "absent"), "does not exist"),
        (lambda: run(work, tmp_path / "new", "crops", more=["--only", "proposer"]), "boxes of people"),
        (lambda: call(pack, tmp_path / "run", "--out", tmp_path / "run/model.safetensors"), "exists"),
    ]:
        assert attempt() == 1
        (line,) = capsys.readouterr().err.splitlines()
        assert message in line
    assert (tmp_path / "run/model.safetensors").read_bytes() == before
    assert not (tmp_path / "new").exists()


def test_packing_joins_one_runs_embedder_to_anothers_proposer(tmp_path):
    models = [small_model(seed=seed) for seed in (1, 2)]
    for n, model in enumerate(models):
        model.activation_ranges = {name: {"layer": [n] * 4} for name in ("proposer", "embedder/source")}
    first, second = (saved(model, tmp_path / f"{n}.safetensors") for n, model in enumerate(models))
    assert call(pack, first, "--proposer", second, "--out", tmp_path / "packed.safetensors") == 0
    packed = load_checkpoint(tmp_path / "packed.safetensors")
    assert not changed(packed.embedder, models[0].embedder)
    assert torch.equal(packed.proposer.outputs[0].weight, models[1].proposer.outputs[0].weight)
    assert packed.activation_ranges == {"embedder/source": {"layer": [0] * 4}, "proposer": {"layer": [1] * 4}}
    assert (tmp_path / "packed.safetensors").stat().st_size < 0.3 * first.stat().st_size
