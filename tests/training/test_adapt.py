"""adapt, on small models and drawn data."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from index import build_index, forget
from index.store import Store
from mos_model.checkpoint import load_checkpoint
from mos_model.config import OSNET, SNR_PRESETS, ConvConfig
from tests import toy
from tests.small_model import saved, small_model, small_snr_model
from tests.training.data.drawing import save
from tests.training.figures import PEOPLE, call, changed, write_crops
from training import adapt, compact, evaluate, loop
from training.adaptation.preparation import INDEX_NAME
from training.data import site_crops
from training.data.crop_batches import IdentityPool
from training.data.recognise import read_data
from training.data.records import UNKNOWN
from training.objectives.mar import Mar, quartered_rate

MAR_LOSSES = {"triplet", "agents", "joint", "cameras", "mining"}


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("work"), np.random.default_rng(0)
    write_crops(folder / "source", rng)
    write_crops(folder / "mall", rng, range(10, 14))
    saved(small_model(), folder / "start.safetensors")
    return folder


def run(work, *options, steps=4):
    start = [] if "--preset" in options else ["--model", work / "start.safetensors"]
    return call(adapt, *options, *start, "--source", work / "source", "--method", "mar", "--steps", steps)


def test_adapting_adds_the_sites_domain_under_its_name(work, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert run(work, work / "mall") == 0
    assert "to 16 crops, beside 6 source people" in capsys.readouterr().err
    model = load_checkpoint(tmp_path / "mos-models/mall/model.safetensors")
    assert model.config.domains == ("source", "mall")
    assert set(model.activation_ranges) == {"embedder/source", "embedder/mall"}
    assert not changed(small_model().proposer, model.proposer)
    assert "trunk.0.qkv.weight" in changed(small_model().with_domain("mall").embedder, model.embedder)
    assert not torch.equal(*model.embedder.feature_mean)
    assert torch.equal(*model.embedder.axes)
    assert call(evaluate, work / "mall", "--model", "mos-models/mall", "--json") == 0
    assert json.loads(capsys.readouterr().out)["mAP"] > 80


def test_a_preset_is_first_trained_on_the_source(work, tmp_path, monkeypatch):
    monkeypatch.setitem(SNR_PRESETS, "osnet-snr", ConvConfig(OSNET, 32, 16))
    monkeypatch.setattr(compact, "STARTER", work / "start.safetensors")
    options = "--preset", "osnet-snr", "--variant", "ibn", "--source-steps", 2
    assert run(work, work / "mall", "--out", tmp_path, *options, steps=1) == 0
    assert load_checkpoint(tmp_path / "model.safetensors").config.embedder.variant == "ibn"
    assert json.loads((tmp_path / "source" / loop.METRICS_NAME).read_text())["step"] == 2


def test_a_stopped_run_ends_as_an_unbroken_one(work, tmp_path, monkeypatch):
    assert run(work, work / "mall", "--out", tmp_path / "whole") == 0
    with monkeypatch.context() as patch:
        real = Mar.losses

        def stopping(self, batch, progress):
            if progress >= 0.5:
                raise KeyboardInterrupt
            return real(self, batch, progress)

        patch.setattr(loop, "SAVE_EVERY_S", 0)
        patch.setattr(Mar, "losses", stopping)
        assert run(work, work / "mall", "--out", tmp_path / "broken") == 130
    assert run(work, work / "mall", "--out", tmp_path / "broken") == 0
    assert not changed(*(load_checkpoint(tmp_path / name / "model.safetensors") for name in ("whole", "broken")))


@pytest.fixture(scope="module")
def mar(work):
    embedder, site = small_snr_model(("source", "mall")).embedder, site_crops.training_split(work / "mall")
    objective = Mar(embedder, 1, IdentityPool(read_data(work / "source")), site, 1e-5, 0.05)
    objective.prepare(np.random.default_rng(0))
    return objective


def test_each_agent_starts_at_its_own_person(mar):
    pictures, people = mar.source.draw(PEOPLE, 4, np.random.default_rng(0))
    with torch.no_grad():
        vectors, _ = mar.eval().embedder(torch.from_numpy(np.stack(pictures)), 0, None)
    means = F.normalize(vectors.view(PEOPLE, 4, -1).mean(1))
    torch.testing.assert_close(mar.agents[people[::4]], means, rtol=0, atol=0.02)


def test_every_term_reaches_the_weights_in_half_precision_and_mining_waits_an_epoch(mar):
    batch = mar.train().draw(np.random.default_rng(0))
    with torch.autocast("cpu", torch.bfloat16):
        losses, first = mar.losses(batch, 1 / 200), mar.losses(batch, 0)
    assert set(losses) == MAR_LOSSES | {"causality"}
    assert first["mining"] == 0
    for name, loss in losses.items():
        (gradient,) = torch.autograd.grad(loss, mar.embedder.styles[-1].gate[2].bias, retain_graph=True)
        assert 0 < gradient.norm() < math.inf, name


def test_the_default_is_the_supplements_recipe(mar):
    assert mar.full_steps() == 200
    assert [quartered_rate(epoch, 200) for epoch in (0, 49, 50, 100, 150, 199)] == [1, 1, 0.5, 0.25, 0.125, 0.125]


def test_a_data_set_lends_its_training_split_without_identities(work, monkeypatch):
    crops = site_crops.training_split(work / "mall")
    assert {(crop.source.parent.name, crop.person, crop.camera) for crop in crops} == {
        ("bounding_box_train", UNKNOWN, camera) for camera in (0, 1)
    }
    monkeypatch.setattr(site_crops, "MOST_CROPS", 7)
    assert site_crops.training_split(work / "mall") == crops[::3]


def write_scenes(gallery, count):
    for n in range(count):
        figures = (toy.ANN, toy.box_at(20 + n)), (toy.BOB, toy.box_at(120)), (toy.DUMMY, toy.box_at(220))
        toy.write_picture(gallery / f"camera{n % 2}/{n}.png", toy.scene(*figures))
    return gallery


def test_footage_lends_its_people_with_their_cameras_until_the_deadline(toy_model, tmp_path):
    gallery = write_scenes(tmp_path / "gallery", 6)
    site_crops.find_people(gallery, tmp_path / "index", toy_model, False, "cpu", deadline=0)
    assert 4 <= len(site_crops.indexed_crops(Store(tmp_path / "index"))) < 12
    site_crops.find_people(gallery, tmp_path / "index", toy_model, False, "cpu", deadline=math.inf)
    assert sorted(crop.camera for crop in site_crops.indexed_crops(Store(tmp_path / "index"))) == [0] * 6 + [1] * 6


def test_the_default_site_is_the_default_index(work, toy_model, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    build_index(write_scenes(Path("school"), 3), model=toy_model)
    assert run(work) == 0
    assert "to 6 crops" in capsys.readouterr().err
    assert load_checkpoint(Path("mos-models/school/model.safetensors")).config.domains[-1] == "school"


def test_forgetting_takes_a_runs_copies_and_leaves_its_weights(work, toy_model, tmp_path, monkeypatch, capsys):
    real, out = site_crops.find_people, tmp_path / "run"
    monkeypatch.setattr(site_crops, "find_people", lambda site, index, _, *rest: real(site, index, toy_model, *rest))
    build_index(gallery := write_scenes(tmp_path / "school", 3), tmp_path / "index", model=toy_model)
    assert run(work, gallery, "--out", out, steps=1) == 0
    before, weights = set(out.iterdir()), (out / "model.safetensors").read_bytes()
    forget(tmp_path / "index", files=["camera1/1.png"], delete=True)
    assert {path.name for path in before - set(out.iterdir())} == {INDEX_NAME, loop.STATE_NAME}
    assert ((out / "model.safetensors").read_bytes(), out.stat().st_mode & 0o777) == (weights, 0o700)
    assert "to 6 crops" in capsys.readouterr().err
    assert run(work, gallery, "--out", out, steps=1) == 0
    assert "to 4 crops" in capsys.readouterr().err


def test_a_folder_of_crops_from_one_camera_adapts_and_an_empty_one_is_refused(work, tmp_path, capsys):
    (site := tmp_path / "door").mkdir()
    assert run(work, site, "--crops", "--out", tmp_path / "run") == 1
    assert "Too few people" in capsys.readouterr().err.splitlines()[-1]
    for n in range(5):
        save(site / f"person-{n}.png", np.random.default_rng(n).integers(0, 256, (32, 16, 3), np.uint8))
    assert run(work, site, "--crops", "--out", tmp_path / "run") == 0
    assert "to 5 crops" in capsys.readouterr().err
    line = json.loads((tmp_path / "run" / loop.METRICS_NAME).read_text())
    assert set(line) == MAR_LOSSES | {"step", "agreement_threshold"}


def test_mistakes_get_one_line_and_write_nothing(work, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "lone/bounding_box_train/0001_c1_0.png")
    lone, model = tmp_path / "lone", ("--model", work / "start.safetensors")
    for attempt, message in [
        (lambda: call(adapt, work / "mall", *model, "--method", "mar"), "with --source"),
        (lambda: call(adapt, work / "mall", *model, "--source", lone), "two or more people"),
        (lambda: run(work), "There is no index"),
        (lambda: run(work, "absent"), "does not exist"),
        (lambda: run(work, lone), "without training crops"),
        (lambda: run(work, work / "mall", "--variant", "in"), "Add --preset"),
        (lambda: run(work, work / "mall", "--out", lone), "holds other files"),
    ]:
        assert attempt() == 1
        (line,) = capsys.readouterr().err.splitlines()
        assert message in line
    assert list(tmp_path.iterdir()) == [lone]
