import json
import shlex

import numpy as np
import pytest
import torch
from PIL import Image

from tests.small_model import saved, small_model, small_paper_model
from tests.training.data.drawing import save, write
from tests.training.data.search_sets import write_cuhk_sysu, write_prw
from training import analyse
from training.analysis.divergence import divergence

CROPS = np.random.default_rng(0).integers(0, 256, (8, 28, 14, 3), np.uint8)


@pytest.fixture(autouse=True)
def work(tmp_path, monkeypatch):
    for n, crop in enumerate(CROPS):
        save(tmp_path / f"day/{n // 4:04}00{n % 4 + 1}.png", crop)
        save(tmp_path / f"$_$ night/{n}.png", crop // 4)
    for seed, name in enumerate("ab"):
        (tmp_path / name).mkdir()
        saved(small_model(seed=seed), tmp_path / name / "model.safetensors")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def call(line):
    return analyse.main([*shlex.split(line), "--device", "cpu"])


def test_divergence_is_printed_for_each_model_and_stage(work, capsys):
    assert call("divergence day '$_$ night' --model a --model b --json") == 0
    for seed, line in zip((0, 1), map(json.loads, capsys.readouterr().out.splitlines()), strict=True):
        with torch.no_grad():
            day, night = (small_model(seed=seed).embedder.stages(torch.tensor(c), 0) for c in (CROPS, CROPS // 4))
        expected = [divergence(*(x.mean((2, 3)).numpy() for x in pair)) for pair in zip(day, night, strict=True)]
        assert line == {"model": "ab"[seed], "divergence": pytest.approx(expected, rel=1e-3), "crops": [8, 8]}
    assert not list(work.glob("*.png"))


@pytest.mark.parametrize(
    ("line", "plot", "printed"),
    [
        ("divergence day '$_$ night' --crops 5 --model b", "divergence.png", "crops [5, 5]"),
        ("activations day/0000001.png --stage 1", "activations.png", "stage 1, crops 1"),
        ("identities day --json --out new/people.PNG", "new/people.PNG", '"people": 2, "crops": 8'),
    ],
)
def test_each_analysis_draws_its_plot(work, capsys, line, plot, printed):
    assert call(f"{line} --model a") == 0
    assert printed in capsys.readouterr().out
    with Image.open(work / plot) as picture:
        assert np.ptp(np.asarray(picture.convert("RGB")), axis=2).max() > 100, "nothing in it has a colour"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("divergence day gone", "gone does not exist"),
        ("divergence day b", "b holds no crops"),
        ("divergence day day/0000001.png", "gives one crop"),
        ("divergence day day --out plot.doc", "ends in .png"),
        ("activations day --stage 3", "from 1 to 2"),
        ("activations day --model bundle", "Name its checkpoint"),
        ("activations bundle/manifest.json", "not a picture"),
        ("identities '$_$ night'", "known layout"),
        ("identities day --people 1", "2 or more"),
        ("identities day day --model bundle", "Name its checkpoint"),
        ("ranking day", "Name scenes with identities"),
    ],
)
def test_a_mistake_gets_one_line(work, capsys, line, message):
    write(work / "bundle/manifest.json", "{}")
    assert call(f"{line} --model a") == 1
    (said,) = capsys.readouterr().err.splitlines()
    assert message in said
    assert not list(work.glob("*.png"))


def log(folder, **fields):
    write(folder / "metrics.jsonl", "".join(json.dumps({"step": step} | fields) + "\n" for step in (20, 40)))


def test_a_run_gets_its_five_plots_beside_its_baseline(work, capsys):
    gates = {f"{d}_{task}_gates": [0, 0.2, 0.6] for d in ("source", "target") for task in ("detection", "identity")}
    log(work / "a", **gates | {"target_identity_gates": [0.5, 0, 0.5], "gradient_cosine": 0.25})
    log(work / "b", source_detection_gates=[1], gradient_cosine=-0.5)
    for name in "ab":
        saved(small_paper_model().with_domain("site"), work / name / "model.safetensors")
    write_cuhk_sysu(work / "sysu"), write_prw(work / "prw")
    assert call("run a --against b --source sysu --site prw --json") == 0
    baseline, own, _, identities, _, ranking = map(json.loads, capsys.readouterr().out.splitlines())
    assert baseline == {"model": "b", "gradient_cosine": -0.5, "conflicting": 1}
    assert own["source_identity_use"] == [0, 0.25, 0.75]
    assert own["source_identity_target_identity_overlap"] == pytest.approx(1 / 3, abs=1e-4)
    assert (identities["people"], identities["crops"], ranking["scenes"]) == (4, 9, 3)
    assert {plot.stem for plot in work.glob("a/*.png")} == {"usage", "overlap", "conflict", "identities", "ranking"}


def test_a_run_says_which_plots_it_cannot_give(work, capsys):
    assert call("run a") == 1
    assert "a has no metrics.jsonl" in capsys.readouterr().err
    log(work / "a", detection_gates=[1], identity_gates=[1])
    assert call("run a") == 0
    assert "No usage.png: the run has no router." in capsys.readouterr().err
    assert not list(work.glob("a/*.png"))
