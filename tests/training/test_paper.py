"""Training the `paper` preset, on a small model and drawn scenes."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from index.media.pictures import encode_jpeg
from mos_model.checkpoint import load_model
from tests.small_model import saved, small_paper_model
from tests.training.figures import call, changed, street, write_crops, write_streets
from training import evaluate, loop, pack, train
from training.data.recognise import read_data
from training.data.records import UNKNOWN, DataSet, Scene
from training.data.whole_scenes import as_input, stack
from training.objectives import searching
from training.objectives.searching import Searching
from training.paper_recipe import Recipe, sgd, stepped_rate

CPU = torch.device("cpu")
PARTS = {
    "stem": ("embedder.trunk.0",),
    "trunk": ("embedder.trunk",),
    "rpn": ("rpn.hidden",),
    "objectness": ("rpn.objectness",),
    "anchor regressor": ("rpn.regressor",),
    "first res5": ("first.res5",),
    "classifier": ("first.classifier",),
    "first regressor": ("first.regressor",),
    "mixture": ("embedder.head.mixture.blocks",),
    "router": ("embedder.head.mixture.router",),
    "projection": ("embedder.head.of_",),
    "length": ("embedder.head.embedding.detection_norm", "embedder.head.embedding.length_norm"),
    "direction": ("embedder.head.embedding.identity_norm",),
    "second regressor": ("embedder.head.regressor",),
}
REACHES = {
    "anchor_class": {"rpn", "objectness"},
    "anchor_box": {"rpn", "anchor regressor"},
    "first_class": {"first res5", "classifier"},
    "first_box": {"first res5", "first regressor"},
    "second_class": {"mixture", "router", "projection", "length"},
    "second_box": {"mixture", "router", "second regressor"},
    "identity": {"mixture", "router", "projection", "direction"},
}


def scene_of(people, labels=None):
    pixels, boxes = street(people, np.random.default_rng(len(people)))
    return Scene(encode_jpeg(pixels), boxes, np.array(labels or people, int))


def objective_on(*scenes, model=None, **recipe):
    objective = Searching(model or small_paper_model(), [DataSet(Path(), scenes=list(scenes))], Recipe(**recipe))
    objective.prepare(np.random.default_rng(0))
    return objective.train()


def losses_of(objective):
    return objective.losses(objective.draw(np.random.default_rng(0)), 0)


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    folder = tmp_path_factory.mktemp("work")
    write_streets(folder / "streets", np.random.default_rng(0))
    write_crops(folder / "crops", np.random.default_rng(0), range(2))
    saved(small_paper_model(), folder / "start.safetensors")
    return folder


def run(work, out, *more):
    start = "--model", work / "start.safetensors", "--device", "cpu", "--regions", 8
    return call(train, "--data", work / "streets", "--out", out, *start, *more)


def test_each_loss_reaches_its_own_weights_and_no_others():
    objective = objective_on(scene_of([0, 1]), model=small_paper_model().with_domain("site"), batch=1)
    losses = losses_of(objective)
    assert set(losses) == set(REACHES)
    for loss, parts in REACHES.items():
        objective.zero_grad()
        losses[loss].backward(retain_graph=True)
        moved = [name for name, p in objective.model.named_parameters() if p.grad is not None and p.grad.any()]
        assert {next(part for part in PARTS if name.startswith(PARTS[part])) for name in moved} == parts | {"trunk"}
        assert not [name for name in moved if ".head." in name and ".layers.0." in name], "another domain's norms"


@pytest.mark.parametrize(
    "scene",
    [
        scene_of([]),
        scene_of([0, 1], [UNKNOWN, UNKNOWN]),
        replace(scene_of([]), ignored=np.array([[0, 0, 128, 64.0]])),
        replace(scene_of([0]), boxes=np.array([[200, 0, 220, 40.0]])),
    ],
    ids=["nobody", "unlabelled", "all ignored", "outside"],
)
def test_a_batch_without_a_labelled_person_has_finite_losses(scene):
    objective = objective_on(scene, batch=1)
    losses = losses_of(objective)
    sum(losses.values()).backward()
    assert losses["identity"] == 0
    assert all(loss.isfinite() for loss in losses.values())
    assert all(p.grad.isfinite().all() for p in objective.parameters() if p.grad is not None)


@torch.no_grad()
def test_the_memory_starts_at_each_persons_mean_and_unlabelled_people_share_a_row():
    scenes = scene_of([0, 1], [7, 9]), scene_of([0, 2, 3], [7, UNKNOWN, UNKNOWN])
    objective = objective_on(*scenes).eval()
    model, vectors = objective.model, []
    for scene in scenes:
        pixels = stack([as_input(scene, 64)], CPU).pixels
        scaled = torch.from_numpy(scene.boxes) * torch.tensor([107 / 128, 53 / 64]).repeat(2)
        vectors += model.second_head(model.maps(pixels), [scaled], 0).vectors
    sums = torch.stack([vectors[0] + vectors[2], vectors[1], vectors[3] + vectors[4]])
    assert_close(objective.memory.vectors, torch.nn.functional.normalize(sums))


def test_a_short_run_fills_the_memory_from_few_scenes(monkeypatch):
    seen = []
    monkeypatch.setattr(searching, "as_input", lambda scene, size: seen.append(scene) or as_input(scene, size))
    objective_on(*50 * [scene_of([0])], steps=3)
    assert len(seen) == 3


def test_a_flipped_input_keeps_its_boxes_on_its_people():
    plain, flipped = (as_input(scene_of([0, 1]), 192, flip) for flip in (False, True))
    for (x1, y1, x2, y2), (left, _, right, _) in zip(*(i.boxes.astype(int) for i in (plain, flipped)), strict=True):
        assert (
            np.abs(plain.pixels[y1:y2, x1:x2].mean((0, 1)) - flipped.pixels[y1:y2, left:right].mean((0, 1))).max() < 3
        )


def test_the_default_is_the_papers_recipe():
    recipe = Recipe()
    assert (recipe.steps_for(5704), recipe.parts_on(CPU), recipe.parts_on(torch.device("cuda"))) == (20 * 1426, 4, 1)
    (group,) = sgd(objective_on(scene_of([0])).parameter_groups()).param_groups
    assert (group["lr"], group["momentum"], group["weight_decay"]) == (0.0024, 0.9, 5e-4)
    rates = {0: 0.001, 5: 0.5005, 10: 1, 159: 1, 160: 0.1}
    assert {step: stepped_rate(step, 200) for step in rates} == pytest.approx(rates)


def test_a_trained_model_has_its_settings_and_is_scored(work, tmp_path, capsys):
    settings = "--size", 48, "--proposals", 5, "--top-k", 3, "--frozen", 1, "--batch", 2, "--accumulate", 1
    assert run(work, tmp_path / "run", "--steps", 3, "--optimiser", "adamw", *settings) == 0
    model = load_model(tmp_path / "run/model.safetensors")
    assert (model.network.size, model.network.proposals, len(model.embedder.routes(0)[0])) == (48, 5, 3)
    moved = changed(small_paper_model(), model)
    assert {name.split(".")[2] for name in moved if "trunk" in name} == {"2", "3"}
    assert {"embedder.feature_mean", "embedder.stranger_tail"} <= moved
    assert set(json.loads((tmp_path / "run" / loop.METRICS_NAME).read_text())) >= set(REACHES)
    assert call(pack, tmp_path / "run", "--out", tmp_path / "packed") == 0
    assert call(evaluate, work / "streets", "--model", tmp_path / "packed", "--live-routes", "--json") == 0
    assert json.loads(capsys.readouterr().out)["scenes"] == 8


def test_a_stopped_run_ends_as_an_unbroken_one(work, tmp_path, monkeypatch):
    short = "--steps", 2, "--batch", 2
    assert run(work, tmp_path / "whole", *short) == 0
    with monkeypatch.context() as patch:
        real = Searching.losses

        def stopping(self, batch, progress):
            if progress:
                raise KeyboardInterrupt
            return real(self, batch, progress)

        patch.setattr(loop, "SAVE_EVERY_S", 0)
        patch.setattr(Searching, "losses", stopping)
        assert run(work, tmp_path / "broken", *short) == 130
    assert run(work, tmp_path / "broken", *short) == 0
    assert not changed(*(load_model(tmp_path / name / "model.safetensors") for name in ("whole", "broken")))


def test_people_of_two_sets_stay_apart(work):
    scenes, people = searching.numbered_scenes(2 * read_data(work / "streets"))
    assert people == 6
    assert [set(np.concatenate([s.people for s in half])) for half in (scenes[:8], scenes[8:])] == [
        {0, 1, 2},
        {3, 4, 5},
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--preset paper", "has no scenes"),
        ("--preset paper --only embedder", "Leave out --only"),
        ("--preset paper --variant ibn", "of an SNR preset"),
        ("--frozen 0", "--frozen is for the preset paper"),
    ],
)
def test_what_does_not_go_with_the_preset_gets_one_line(work, options, message, tmp_path, capsys):
    assert call(train, "--data", work / "crops", "--out", tmp_path / "new", *options.split()) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not (tmp_path / "new").exists()
