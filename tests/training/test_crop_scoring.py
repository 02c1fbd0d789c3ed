import json

import numpy as np
import pytest

from mos_model.errors import MosError
from tests.training.data.drawing import save, write
from training import evaluate
from training.crop_scoring import score_crops
from training.data.recognise import read_data
from training.data.records import Crop, DataSet, Protocol, Split, load

PEOPLE = 12


class Pixels:
    """A bundle whose vector is the crop itself."""

    def __init__(self):
        self.seen = []

    def running_on(self):
        return "pixels"

    def embed(self, crops):
        self.seen += crops
        return np.array([unit(crop) for crop in crops]), np.zeros(len(crops))


def unit(pixels):
    return pixels.ravel() / np.linalg.norm(pixels)


def write_viper(folder, noise=0, cast=0):
    """The first camera adds one pattern of strength `cast` to all its crops, and the second adds `noise`."""
    rng = np.random.default_rng(0)
    pattern = cast * rng.integers(2, size=(4, 2, 3))
    for person, look in enumerate(rng.integers(0, 40, (PEOPLE, 4, 2, 3))):
        save(folder / f"cam_a/{person:03}_0.png", (look + pattern).astype(np.uint8))
        save(folder / f"cam_b/{person:03}_90.png", (look + noise * rng.random(look.shape)).astype(np.uint8))
    return read_data(folder)[0]


def test_the_score_is_the_mean_over_the_splits_and_each_crop_is_embedded_once(tmp_path):
    data, bundle = write_viper(tmp_path, noise=120), Pixels()
    ((_, scores),) = score_crops(bundle, data)
    ranks = []
    for split in data.protocols[0].splits:
        for query in split.query:
            ranked = sorted(split.gallery, key=lambda crop: -unit(load(crop.source)) @ unit(load(query.source)))
            ranks.append([crop.person for crop in ranked].index(query.person) + 1)
    ranks = np.array(ranks)
    expected = {"mAP": np.mean(1 / ranks), **{f"top{k}": np.mean(ranks <= k) for k in (1, 5, 10)}}
    assert 0.3 < expected["mAP"] < 0.9
    raw = {name: value for name, value in scores.items() if not name.startswith("per_camera_")}
    assert raw == pytest.approx(expected | {"queries": 6, "skipped": 0, "gallery": 6, "splits": 10})
    assert scores.keys() - raw.keys() == {f"per_camera_{name}" for name in expected}
    assert len(bundle.seen) == 2 * PEOPLE


def test_per_camera_statistics_undo_a_cameras_cast(tmp_path):
    ((_, scores),) = score_crops(Pixels(), write_viper(tmp_path, cast=200))
    assert scores["per_camera_mAP"] > scores["mAP"] + 0.1


def test_sysu_is_scored_four_ways_by_its_own_rules(tmp_path):
    """Person 2 is in camera 2's gallery alone, which a query from camera 3 does not search."""
    looks = np.random.default_rng(0).integers(1, 256, (3, 4, 2, 3), np.uint8)
    for person, cameras in ((1, range(1, 7)), (2, (2, 3, 6))):
        for camera in cameras:
            save(tmp_path / f"cam{camera}/{person:04}/0001.png", looks[person])
    for split, people in (("train", ""), ("val", ""), ("test", "1,2")):
        write(tmp_path / f"exp/{split}_id.txt", people)
    results = [scores for _, scores in score_crops(Pixels(), read_data(tmp_path)[0])]
    assert [scores["gallery"] for scores in results] == [5, 5, 3, 3]
    assert {(s["mAP"], s["top20"], s["queries"], s["skipped"]) for s in results} == {(1, 1, 3, 1)}


def test_only_the_gallery_turns_grey_even_where_a_crop_is_on_both_sides(tmp_path):
    red = np.full((4, 2, 3), (200, 0, 0), np.uint8)
    crops, bundle = [Crop(save(tmp_path / f"{camera}.png", red), 1, camera) for camera in (0, 1)], Pixels()
    list(score_crops(bundle, DataSet(tmp_path, query=crops[:1], gallery=crops), grey=True))
    assert [crop[0, 0].tolist() for crop in bundle.seen] == [[200, 0, 0], [60, 60, 60], [60, 60, 60]]


def test_what_cannot_be_scored_is_refused(tmp_path):
    crops = [Crop(save(tmp_path / "a.png", np.ones((4, 2, 3), np.uint8)), 1, 0)]
    infrared = [Protocol("night", [Split(crops, crops)], infrared=True)]
    for data, message in [
        (DataSet(tmp_path, train=crops), "no queries and gallery"),
        (DataSet(tmp_path, query=crops, gallery=crops), "under another camera"),
        (DataSet(tmp_path, query=crops, gallery=crops, protocols=infrared), "infrared queries"),
    ]:
        with pytest.raises(MosError, match=message):
            list(score_crops(Pixels(), data, grey=True))


def test_each_line_names_its_conditions(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(evaluate, "open_model", lambda *_: Pixels())
    write_viper(tmp_path)

    def lines(*options):
        assert evaluate.main([str(tmp_path), *options]) == 0
        return capsys.readouterr().out.splitlines()

    (plain,) = map(json.loads, lines("--json"))
    assert (plain["protocol"], plain["mAP"], plain["per_camera_top5"], plain.get("note")) == ("VIPeR", 100, 100, None)
    for (line,) in (lines("--grey-gallery"), lines("--grey-gallery", "--json")):
        assert "a stand-in for night footage and not an infrared result" in line


def test_a_grey_gallery_is_refused_for_scenes(tmp_path, toy_model, capsys):
    save(tmp_path / "images/a.jpg")
    write(tmp_path / "labels/a.txt", "0 .5 .5 .2 .8")
    assert evaluate.main([str(tmp_path), "--model", str(toy_model), "--grey-gallery"]) == 1
    assert "is for sets of crops" in capsys.readouterr().err
