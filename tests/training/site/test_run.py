"""`training.adapt` without a source, on a small model and drawn people."""

import json
import math
import shlex
import time
from concurrent.futures import ThreadPoolExecutor
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
import torch

from benchmarks import adaptation
from export.bundle import Bundle
from export.eager import eager_bundle
from index import build_index, forget
from index.crops import crop_pixels, stored_crop
from mos_model.checkpoint import load_checkpoint
from tests import toy
from tests.small_model import saved, small_model, small_snr_model
from tests.training.figures import call, changed, write_crops
from tests.training.site.crowd import write_site
from training import adapt, loop
from training.data.recognise import read_data
from training.data.records import load
from training.metrics.retrieval import market_scores
from training.objectives.self_training import SelfTraining
from training.site import detection, finding, gate, report, run
from training.site.finding import Origin
from training.site.recipe import Recipe
from training.site.sample import Sample
from training.site.survey import Survey

MODEL, REJECTED = "model.safetensors", "rejected.safetensors"


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    folder, model = tmp_path_factory.mktemp("work"), small_model()
    write_site(folder / "mall", range(30))
    model.embedder.threshold.fill_(-5)
    model.embedder.sample_features.normal_()
    saved(model, folder / "start.safetensors")
    return folder


@pytest.fixture(autouse=True)
def _quick(monkeypatch, tmp_path):
    monkeypatch.setattr(detection, "STEPS", 2)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def lenient(monkeypatch):
    monkeypatch.setattr(gate, "LEAST_GAIN", -math.inf)
    monkeypatch.setattr(gate, "MOST_LOSS", math.inf)
    monkeypatch.setattr(gate, "STILL_FOUND", 0)
    monkeypatch.setattr(gate, "FEWEST_PEOPLE", 1)


def command(work, *options, steps=2):
    return call(adapt, *options, "--model", work / "start.safetensors", "--steps", steps)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data)

    def command(self):
        return next(shlex.split(text) for text in self.texts if text.startswith("python -m"))


def looked_at(work, site, crops=True):
    sample, start = Sample(), work / "start.safetensors"
    Origin.of(site, Path("none"), crops, Path("out")).fill(sample, start, "cpu", math.inf, lambda: None)
    return sample


def test_a_run_improves_on_other_people_and_is_not_repeated(work, lenient, tmp_path, monkeypatch, capsys):
    """An untrained model cannot tell who is who, so it is told. It has nothing to forget."""
    monkeypatch.setattr("training.site.holding.PRIOR_PEOPLE", 0)
    monkeypatch.setattr("training.site.projection.DAMPING_PEOPLE", 0)
    names = {stored_crop(load(path)): int(path.name.partition("-")[0]) for path in work.glob("mall/*/*")}
    monkeypatch.setattr(SelfTraining, "grouped", lambda _, __, crops: np.array([names[jpeg] for jpeg in crops.jpegs]))
    arguments = work / "mall", "--crops", "--rate", 1e-3
    assert command(work, *arguments, steps=30) == 0
    assert "The new model is better" in capsys.readouterr().err
    out, others = tmp_path / "mos-models/mall", sorted(write_site(tmp_path / "others", range(50, 80)).glob("*/*"))
    people, cameras = np.array([(path.name.partition("-")[0], path.parent.name[-1]) for path in others], int).T
    scores = []
    for path in (work / "start.safetensors", out / MODEL):
        labelled = eager_bundle(path, "cpu").embed(list(map(load, others)))[0], people, cameras
        scores.append(market_scores(labelled, labelled)["mAP"])
    assert scores[1] > scores[0] + 0.04

    old, new = load_checkpoint(work / "start.safetensors").with_domain("mall"), load_checkpoint(out / MODEL)
    assert not changed(old.proposer, new.proposer)
    assert {"trunk.0.qkv.weight", "axes", "mixture.mean_gates"} <= changed(old.embedder, new.embedder)
    assert "sample_features" not in changed(old.embedder, new.embedder)  # it holds nobody's vector
    assert "embedder/mall" in new.activation_ranges
    assert [path.name for path in out.glob("*.safetensors")] == [MODEL]
    assert Page(out / "report.html").command()[2:] == [
        "index.build",
        str(work / "mall"),
        "--crops",
        "--model",
        str(out),
    ]

    written = (out / MODEL).stat().st_mtime_ns
    (out / "report.html").unlink()  # as every erasure does
    (out / run.SAMPLE_NAME).touch()  # as a kill at the very end leaves it
    assert command(work, *arguments, steps=30) == 0
    assert not (out / run.SAMPLE_NAME).exists()
    assert command(work, *arguments, steps=31) == 1
    assert "holds a run with another --steps" in capsys.readouterr().err
    assert (out / MODEL).stat().st_mtime_ns == written


def test_too_few_people_keep_the_old_model_and_names_stay_text(work, tmp_path):
    name = "<img src=x> & 'co'"
    site = write_site(tmp_path / name, range(8), cameras=1, each=3)
    (site / "camera0").rename(site / "<script>")
    assert command(work, site, "--crops", "--out", "out") == 0
    assert Path("out", MODEL).read_bytes() == (work / "start.safetensors").read_bytes()
    assert load_checkpoint(Path("out", REJECTED)).config.domains == ("source", name)
    assert json.loads(Path("out/verdict.json").read_text())["reason"] == "too few people"
    page = Page(Path("out/report.html"))
    assert {"The old model is kept.", "<script>"} <= set(page.texts)
    assert report.UNCOMPARED not in page.texts
    assert all(tag != "script" and own.get("src", "data:").startswith("data:") for tag, own in page.tags)
    assert page.command()[2:4] == ["training.adapt", str(site)]


def test_a_stopped_run_ends_as_an_unbroken_one(work, lenient, monkeypatch):
    recipe = Recipe(steps=4, rank=2, distillation=1)
    monkeypatch.setattr("training.objectives.self_training.REGROUP_EPOCHS", 0)
    monkeypatch.setattr("training.objectives.self_training.LOOK_COST", 0)
    monkeypatch.setattr("training.objectives.self_training.REGROUP_STEPS", 2)
    options, real = {"model": work / "start.safetensors", "crops": True, "recipe": recipe}, SelfTraining.losses

    def stopping(self, batch, progress):
        if progress >= 0.5:
            raise KeyboardInterrupt
        return real(self, batch, progress)

    run.adapt_to_site(work / "mall", Path("whole"), **options)
    with monkeypatch.context() as patch:
        patch.setattr(loop, "SAVE_EVERY_S", 0)
        patch.setattr(SelfTraining, "losses", stopping)
        with pytest.raises(KeyboardInterrupt):
            run.adapt_to_site(work / "mall", Path("broken"), **options)
    monkeypatch.delattr(Origin, "fill")
    run.adapt_to_site(work / "mall", Path("broken"), **options)
    assert not changed(*(load_checkpoint(Path(name, MODEL)) for name in ("whole", "broken")))


def test_every_loss_reaches_the_trunk_in_half_precision_and_no_held_crop_is_trained_on(work, monkeypatch):
    objectives = []
    monkeypatch.setattr(run, "fit", lambda given, *_, **__: objectives.extend(given))
    monkeypatch.setattr(run, "_remove", lambda *_: None)
    options = {"model": work / "start.safetensors", "crops": True, "recipe": Recipe(distillation=1)}
    run.adapt_to_site(work / "mall", out := Path("out"), **options)
    (objective,), held = objectives, Survey.load(out / run.SURVEY_NAME).held
    assert set(Sample.load(out / run.SAMPLE_NAME).crops().jpegs[~held]) == set(objective.crops.jpegs)
    assert 0.2 < held.mean() <= 0.5
    with torch.autocast("cpu", torch.bfloat16):
        losses = objective.requires_grad_().losses(objective.draw(np.random.default_rng(0)), 0)
    assert set(losses) == {"identity", "alignment", "detection", "distillation"}
    for name, loss in losses.items():
        (gradient,) = torch.autograd.grad(loss, objective.embedder.trunk[0].qkv.weight, retain_graph=True)
        assert 0 < gradient.norm() < math.inf, name


def test_a_run_ends_within_its_minutes_on_a_clock_that_each_crop_moves(work, monkeypatch):
    now, cost_s = [0.0], 0.5

    def slow(real, cost):
        return lambda given: (now.__setitem__(0, now[0] + cost), real(given))[1]

    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    monkeypatch.setattr("training.site.survey.crop_pixels", slow(crop_pixels, cost_s))
    monkeypatch.setattr("training.objectives.self_training.crop_pixels", slow(crop_pixels, cost_s / 0.6))
    assert command(work, work / "mall", "--crops", "--minutes", 8, steps=1000) == 0
    assert 0.75 * 480 < now[0] <= 480


def write_scenes(gallery):
    for n in range(4):
        toy.write_picture(gallery / f"camera{n % 2}/{n}.png", toy.scene(*toy.STILLS[toy.GROUP], size=(320 + n, 180)))
    return gallery


def test_the_default_index_saves_decoding_and_an_erasure_takes_the_report(work, toy_model, monkeypatch):
    monkeypatch.delattr(finding, "eager_bundle")
    build_index(write_scenes(Path("school")), model=toy_model)
    assert command(work) == 0
    out = Path("mos-models/school")
    assert "<th>camera1</th><td>6</td>" in (out / "report.html").read_text("utf-8")
    assert report.UNCOMPARED in Page(out / "report.html").texts
    forget("mos-index", files=["camera1/1.png"], delete=True)
    assert ((out / "report.html").exists(), (out / MODEL).exists()) == (False, True)
    assert command(work, "school") == 0
    assert "<th>camera1</th><td>3</td>" in (out / "report.html").read_text("utf-8")


def test_a_data_set_lends_its_training_split(work, tmp_path):
    assert looked_at(work, write_crops(tmp_path / "set", np.random.default_rng(0)), crops=False).size == 24


def test_mistakes_get_one_line_and_overwrite_nothing(work, toy_model, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(finding, "eager_bundle", lambda *_: Bundle.open(toy_model, "cpu"))
    Path("empty").mkdir()
    toy.write_picture(Path("deserted/a.png"), toy.scene())
    build_index("deserted", "index", model=toy_model)
    (taken := Path("taken")).mkdir()
    for name in ("run.json", MODEL):
        (taken / name).write_text("{}")
    for options, message in [
        (["empty"], "holds no pictures or recordings"),
        (["deserted", "--out", "nobody"], "Nobody was found"),
        ([work / "mall", "--out", taken], "holds a run with another"),
        ([work / "mall", "--out", "deserted"], "holds other files"),
        ([work / "mall", "--index", "index"], "belongs to the gallery"),
        ([work / "mall", "--index", "index", "--source", "empty"], "Leave out one"),
        ([work / "mall", "--mined", 0.5], "is for --method mar"),
        ([], "There is no index"),
    ]:
        assert command(work, *options) == 1
        assert message in capsys.readouterr().err.splitlines()[-1]
    assert call(adapt, work / "mall", "--model", saved(small_snr_model(), tmp_path / "snr.safetensors")) == 1
    assert call(adapt, work / "mall", "--preset", "compact") == 1
    assert capsys.readouterr().err.count("Add --source") == 2
    assert [path.read_text() for path in tmp_path.glob(f"*/{MODEL}")] == ["{}"]
    assert not Path("mos-models").exists()


def test_the_benchmarks_site_tells_nobody_apart_by_name_and_shares_none_with_its_test(tmp_path):
    data = write_crops(tmp_path / "set", np.random.default_rng(0))
    args = adaptation.parse(["site", str(data), "--work", "work", "--people", "4", "--scored", "2"])
    trial = adaptation.choose(args, 0)
    people = [{crop.person for crop in crops} for crops in (trial.site, trial.gallery)]
    assert (len(people[0]), people[0] | people[1]) == (4, {crop.person for crop in read_data(data)[0].train})
    files = [Path("site", name) for name in adaptation.write_site(Path("site"), trial.site)]
    assert (len(files), len({path.stat().st_mtime for path in files})) == (16, 1)
    assert {path.parent.name for path in files} == {"camera1", "camera2"}
    assert not any("_" in path.name for path in files)


def test_the_benchmark_runs_without_each_part_and_takes_no_other_seeds_run_for_its_own(work, monkeypatch):
    """Exporting eleven models would take too long, so a model's score is its place in the order of scoring."""
    scored = []
    monkeypatch.setattr(adaptation, "searched", lambda _, model, __: scored.append(model) or len(scored))
    monkeypatch.setattr(adaptation, "ProcessPoolExecutor", lambda *_: ThreadPoolExecutor(1))
    data, start = write_crops(Path("set"), np.random.default_rng(0)), work / "start.safetensors"
    options = [str(data), "--work", "work", "--model", str(start), "--steps", "1"]
    lines = list(adaptation.parts(adaptation.parse(["parts", *options])))
    assert [(line["run"], line["mAP_before"]) for line in lines] == [(name, 1) for name in adaptation.PARTS]
    assert all(changed(load_checkpoint(start).with_domain("site"), load_checkpoint(model)) for model in scored[1:])
    for seed, same in (("0", True), ("1", False)):
        next(adaptation.parts(adaptation.parse(["parts", *options, "--seed", seed])))
        assert (scored[-1] == scored[1]) == same
