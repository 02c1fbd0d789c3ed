import json

import numpy as np
import pytest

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

    for options, message in (("--top-k", 3), "another --top-k"), (("--components", "daps"), "varies --components"):
        assert run(work, tmp_path, *options) == 1
        assert message in capsys.readouterr().err.splitlines()[-1]


def test_the_spread_is_the_sample_standard_deviation():
    scores = [0.5, 0.6, 0.9]
    rows = {"three": [{"mAP": score} for score in scores], "one": [{"mAP": 0.25}]}
    wanted = [f"| three | {100 * np.mean(scores):.1f} ± {100 * np.std(scores, ddof=1):.1f} |", "| one | 25.0 |"]
    assert ablate._table(rows)[2:] == wanted
