import shutil

import numpy as np
import pytest
from PIL import Image

from mos_model.errors import MosError
from tests.training.data.drawing import save, write
from tests.training.data.search_sets import PRW_TRAIN, box, cells, listed, save_mat, write_prw
from training.data.recognise import read_data, unlabelled_scenes
from training.data.records import UNKNOWN, load

LABEL, FRAME = "annotations/c1s1_000001.jpg.mat", "frames/c1s2_000004.jpg"


@pytest.fixture
def prw(tmp_path):
    return write_prw(tmp_path / "PRW-v16.04.20")


def test_the_splits_stay_apart_and_unknown_people_give_no_crops(prw):
    (data,) = read_data(prw.parent)
    assert [(scene.people.tolist(), scene.camera) for scene in data.scenes] == [([1, 2, UNKNOWN], 1), ([2, 1], 2)]
    assert data.scenes[0].boxes.tolist() == [list(box(place)) for place in range(3)]
    assert [(crop.person, crop.camera) for crop in data.train] == [(1, 1), (2, 1), (2, 2), (1, 2)]
    first, _, _, again = (load(crop.source).astype(int) for crop in data.train)
    assert first.shape[0] == 80
    assert np.abs(first - again).mean() < 10
    assert (len(data.test.scenes), [query.person for query in data.test.queries]) == (4, [3, 4])


def test_a_query_searches_all_other_frames_or_those_of_other_cameras(prw):
    standard, across = read_data(prw)[0].test.protocols
    assert listed(standard) == [([1, 2, 3], [1, 2]), ([1, 2, 3], [3])]
    assert listed(across) == [([2], [2]), ([2], [])]


def test_labels_are_clipped_before_their_size_is_added_and_queries_after(prw):
    save_mat(prw / LABEL, box_new=[[1, -4.5, 10.7, 30.6, 40.6]])
    write(prw / "query_info.txt", "3 -4.5 10.7 30.6 40.6 c1s2_000001")
    (data,) = read_data(prw)
    assert data.scenes[0].boxes.tolist() == [[0, 10, 30, 51]]
    assert data.test.queries[0].source.box == (0, 10, 26, 51)


def test_as_a_site_it_needs_no_labels_and_lends_no_test_frame(prw):
    shutil.rmtree(prw / "annotations")
    (prw / "query_info.txt").unlink()
    scenes = unlabelled_scenes(prw.parent)
    assert [(s.source.stem, s.camera, len(s.boxes)) for s in scenes] == [(n, int(n[1]), 0) for n in PRW_TRAIN]
    assert unlabelled_scenes(prw / "frames") is None


def halve(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])


@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        *((name, "lose", "is missing") for name in (FRAME, LABEL, "frame_test.mat", "query_info.txt")),
        (FRAME, halve, "truncated"),
        (FRAME, lambda path: save(path, np.asarray(Image.new("RGB", (32, 18)))), "lies outside"),
        (LABEL, halve, "is damaged"),
        (LABEL, lambda path: save_mat(path, boxes=[[1, 2, 3, 4, 5]]), "no variable box_new"),
        (LABEL, lambda path: save_mat(path, box_new=[[1, 2, 3, 4]]), "five numbers"),
        (LABEL, lambda path: save_mat(path, box_new=[[1, 2, 3, 4, np.nan]]), "five numbers"),
        ("frame_train.mat", lambda path: save_mat(path, img_index_train=cells(["c1s2_000001"])), "the test frame"),
        ("frame_train.mat", lambda path: save_mat(path, img_index_train=cells(["../a"])), "not named like"),
        ("query_info.txt", lambda path: write(path, "3 1 1 9 c1s2_000001"), "line 1: expected"),
        ("query_info.txt", lambda path: write(path, "3 1 1 9 9 c1s1_000001"), "not among the test frames"),
        ("query_info.txt", lambda path: write(path, ""), "no queries"),
    ],
)
def test_a_fault_is_refused_with_its_file_and_cause(prw, name, damage, cause):
    (prw / name).unlink() if damage == "lose" else damage(prw / name)
    with pytest.raises(MosError, match=cause) as refusal:
        read_data(prw)
    assert str(prw / name) in str(refusal.value)
