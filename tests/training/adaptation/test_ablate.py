import json

import numpy as np
import pytest

from mos_model.config import MixtureConfig
from mos_model.header import read_config
from tests.small_model import saved, small_paper_model
from tests.training.figures import call
from training import ablate
from training.adaptation import mos_run, trials
from training.losses.alignment import NEGATIVES


def run(work, out, *more):
    start = "--model", work / "paper.safetensors", "--source", work / "source", "--device", "cpu"
    return call(ablate, work / "site", *start, "--steps", 1, "--batch", 1, "--regions", 4, "--out", out, *more)


def test_a_table_gives_each_rows_mean_and_spread_and_repeats_no_run(work, tmp_path, monkeypatch, capsys):
    real, ran = mos_run.run_mos, []
    monkeypatch.setattr(trials, "run_mos", lambda args, *rest: ran.append(args) or real(args, *rest))
    assert run(work, tmp_path, "--seeds", 1) == 0
    titles = [line.split("|")[1].strip() for line in capsys.readouterr().out.splitlines()[2:]]
    assert titles == ["the starting model", *ablate.TABLES["components"]]
    assert [args.components for args in ran] == ["none", "daps", "task", "task-domain", "all"]

    monkeypatch.setitem(ablate.TABLES, "negatives", {"the default": {"negatives": NEGATIVES}})
    assert run(work, tmp_path, "--seeds", 2, "--table", "negatives", "--json") == 0
    assert [(args.components, args.seed) for args in ran[5:]] == [("all", 1)]
    files = [tmp_path / f"all/seed-{seed}" / trials.SCORES_NAME for seed in range(2)]
    scores = [100 * json.loads(file.read_text())["scores"]["recall"] for file in files]
    assert json.loads(capsys.readouterr().out)["recall"]["seeds"] == pytest.approx(scores, abs=0.005)

    for options, message in [
        (("--top-k", 3), "another --top-k"),
        (("--components", "daps"), "varies --components"),
        (("--table", "top-k", "--components", "daps"), "would be equal"),
        (("--table", "negatives", "--components", "task-domain"), "would be equal"),
    ]:
        assert run(work, tmp_path, *options) == 1
        assert message in capsys.readouterr().err.splitlines()[-1]


def test_a_row_has_its_own_k_whatever_the_models_is_and_a_table_has_one_start(work, tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(ablate.TABLES, "top-k", {"K = 2": {"top_k": 2}})
    start = saved(small_paper_model(mixture=MixtureConfig(top_k=3)), tmp_path / "start.safetensors")
    options = "--model", start, "--table", "top-k", "--seeds", 1
    assert run(work, tmp_path / "table", *options) == 0
    (model,) = tmp_path.glob("table/*/seed-0/model.safetensors")
    assert read_config(model).embedder.mixture.top_k == 2

    saved(small_paper_model(seed=1, mixture=MixtureConfig(top_k=3)), start)
    assert run(work, tmp_path / "table", *options) == 1
    assert "began from another model" in capsys.readouterr().err.splitlines()[-1]


def test_the_spread_is_the_sample_standard_deviation():
    scores = [0.5, 0.6, 0.9]
    rows = {"three": [{"mAP": score} for score in scores], "one": [{"mAP": 0.25}]}
    wanted = [f"| three | {100 * np.mean(scores):.1f} ± {100 * np.std(scores, ddof=1):.1f} |", "| one | 25.0 |"]
    assert ablate._table(rows)[2:] == wanted
