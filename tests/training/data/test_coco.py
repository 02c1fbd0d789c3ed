import json

import pytest

from mos_model.errors import MosError
from tests.training.data.drawing import save, write
from training.data.recognise import find_data, read_data, read_training_data
from training.data.records import UNKNOWN


def label(bbox=(8, 2, 4, 16), **more):
    return {"image_id": 9, "category_id": 1, "bbox": bbox, "segmentation": [[1, 2]]} | more


def write_coco(path, labels=None, picture="a.jpg", **changes):
    content = {
        "images": [{"id": 9, "file_name": picture, "width": 40, "height": 20}],
        "annotations": labels or [label()],
        "categories": [{"id": 1, "name": "Person"}, {"id": 18, "name": "dog"}],
    }
    return write(path, "\ufeff" + json.dumps(content | changes))


@pytest.mark.parametrize(
    ("labels", "pictures"),
    [
        ("annotations/instances_val2017.json", "val2017"),
        ("annotations/instances_val2017.json", "images/val2017"),
        ("annotations/default.json", "images"),
        ("labels.json", "data"),
        ("train/_annotations.coco.json", "train"),
    ],
)
def test_boxes_become_people_crowds_and_objects_wherever_the_pictures_lie(tmp_path, labels, pictures):
    save(tmp_path / pictures / "a.jpg")
    rows = [label(), label([0, 0, 40, 20], iscrowd=1), label([20, 0, 20.5, 10], category_id=18), label([3, 3, 0, 5])]
    file = write_coco(tmp_path / labels, rows)
    for named in (tmp_path, file):
        ((scene,),) = (data.scenes for data in read_training_data([named]))
        assert (scene.boxes.tolist(), scene.people.tolist()) == ([[8, 2, 12, 18]], [UNKNOWN])
        assert (scene.ignored.tolist(), scene.objects.tolist()) == ([[0, 0, 40, 20]], [[20, 0, 40.5, 10]])


def test_a_validation_file_beside_a_training_one_is_held_out(tmp_path):
    for split in ("train2017", "val2017"):
        save(tmp_path / split / f"{split}.jpg")
        write_coco(tmp_path / f"annotations/instances_{split}.json", picture=f"{split}.jpg")
    write_coco(tmp_path / "annotations/captions_train2017.json", [{"caption": "a dog"}])
    (data,) = read_data(tmp_path)
    assert [scene.source.stem for scene in data.scenes + data.test.scenes] == ["train2017", "val2017"]
    assert len(data.scenes) == 1
    (tmp_path / "train2017/train2017.jpg").unlink()
    assert read_data(tmp_path)[0].test_only


def test_a_person_id_is_an_identity(tmp_path):
    save(tmp_path / "a.jpg")
    names = [{"person_id": name} for name in (0, "p7", -2, 0, None)] + [{"person_id": "u1", "is_known": False}]
    (data,) = read_data(write_coco(tmp_path / "people.json", [label(**name) for name in names]))
    assert data.scenes[0].people.tolist() == [0, 1, UNKNOWN, 0, UNKNOWN, UNKNOWN]
    assert [crop.person for crop in data.train] == [0, 1, 0]


@pytest.mark.parametrize("text", ["{", '{"camera": "door"}', '{"images": ["a.jpg"]}', "[]"])
def test_other_json_beside_footage_makes_no_data_set(tmp_path, text):
    save(tmp_path / "a.jpg")
    write(tmp_path / "notes.json", text)
    assert find_data(tmp_path) == []


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"picture": "gone.jpg"}, "gone.jpg, which is in no folder"),
        ({"images": [{"id": 9, "file_name": "a.jpg"}, {"id": 8, "file_name": "b.jpg"}]}, "b.jpg is missing"),
        ({"images": [{"id": 9, "file_name": "a.jpg"}] * 2}, "two images one id"),
        ({"images": [{"id": 9, "file_name": "a.jpg", "width": 80, "height": 40}]}, "is 40×20"),
        ({"images": [{"id": 9}]}, "without a file_name"),
        ({"images": []}, "no pictures"),
        ({"categories": [{"id": 1, "name": "cat"}]}, "no category named person"),
        ({"labels": [label(image_id=3)]}, "image_id 3"),
        ({"labels": [label(category_id=3)]}, "category_id 3"),
        ({"labels": [label([1, 2, 3])]}, "a bbox is not"),
        ({"labels": [label([1, 2, 3, None])]}, "not four numbers"),
        ({"labels": [label([50, 2, 3, 4])]}, "lies outside"),
        ({"labels": [{"image_id": 9, "category_id": 1}]}, "lacks 'bbox'"),
    ],
)
def test_a_fault_is_refused_with_its_file_and_cause(tmp_path, changes, cause):
    save(tmp_path / "a.jpg")
    file = write_coco(tmp_path / "labels.json", **changes)
    with pytest.raises(MosError, match=cause) as refusal:
        read_data(tmp_path)
    assert str(file) in str(refusal.value)


def test_a_file_cut_short_is_refused(tmp_path):
    write(tmp_path / "labels.json", '{"images": [{"id"')
    with pytest.raises(MosError, match=r"labels\.json is not whole JSON"):
        read_data(tmp_path)
