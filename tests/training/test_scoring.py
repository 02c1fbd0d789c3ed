"""evaluate, on sets of scenes whose answers the toy model knows."""

import json

import pytest

from tests.small_model import saved, small_model
from tests.training.data import search_sets as sets
from tests.training.figures import call
from training import evaluate, train
from training.data.recognise import read_data
from training.scoring import score_scenes


def printed(capsys, *names):
    return [tuple(json.loads(line)[name] for name in names) for line in capsys.readouterr().out.splitlines()]


def test_prw_is_scored_on_its_test_split_with_all_cameras_and_across_them(tmp_path, toy_model, capsys):
    sets.write_prw(tmp_path)
    sets.draw_people(tmp_path / "frames/c2s2_000003.jpg", [])  # labelled, and not found
    assert call(evaluate, tmp_path, "--model", toy_model, "--json") == 0
    assert printed(capsys, "protocol", "scenes", "recall", "AP50", "mAP", "top1", "queries", "skipped") == [
        ("PRW", 4, 85.71, 85.71, 75, 100, 2, 0),
        ("PRW cross-camera", 4, 85.71, 85.71, 0, 0, 1, 1),
    ]
    assert score_scenes(evaluate.open_model(toy_model, "cpu"), read_data(tmp_path)[0])["mAP"] == 0.75


@pytest.mark.parametrize(
    ("options", "expected"), [([], {100: 75}), (["--gallery-size", 50, 100], {50: 100, 100: 75})], ids=str
)
def test_cuhk_sysu_is_scored_at_100_or_at_the_sizes_named(tmp_path, toy_model, capsys, options, expected):
    assert call(evaluate, sets.write_cuhk_sysu(tmp_path), "--model", toy_model, "--json", *options) == 0
    assert printed(capsys, "protocol", "mAP") == [(f"CUHK-SYSU, gallery of {n}", mean) for n, mean in expected.items()]


@pytest.mark.parametrize(("write", "advice"), [(sets.write_cuhk_sysu, "from 50, 100"), (sets.write_prw, "Leave out")])
def test_a_gallery_size_that_the_set_lacks_is_refused(tmp_path, toy_model, capsys, write, advice):
    assert call(evaluate, write(tmp_path), "--model", toy_model, "--gallery-size", 500) == 1
    assert advice in capsys.readouterr().err


def test_a_crop_embedder_trains_on_the_people_of_a_set_of_scenes(tmp_path):
    start, data = saved(small_model(), tmp_path / "start.safetensors"), sets.write_prw(tmp_path / "prw")
    options = "--only", "embedder", "--steps", 1, "--batch", 8, "--device", "cpu"
    assert call(train, "--data", data, "--model", start, "--out", tmp_path / "run", *options) == 0
    assert json.loads((tmp_path / "run/metrics.jsonl").read_text())["identity"] > 0
