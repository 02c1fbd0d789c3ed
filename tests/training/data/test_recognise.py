import pytest

from mos_model.errors import MosError
from tests.training.data.drawing import save, write
from training.data.recognise import read_data, read_training_data


def test_each_layout_is_recognised_when_named_and_when_directly_under_the_folder(tmp_path):
    for picture in (
        "cuhk01/0001001.png",
        "cuhk03/0001_00.jpg",
        "holiday/beach.jpg",
        "market/bounding_box_train/0001_c1s1.jpg",
        "mot/img1/000001.jpg",
        "voc/JPEGImages/a.jpg",
        "yolo/images/a.jpg",
    ):
        save(tmp_path / picture)
    write(tmp_path / "mot/gt/gt.txt", "1,1,1,1,9,9,1")
    write(tmp_path / "voc/Annotations/a.xml", "<annotation/>")
    write(tmp_path / "yolo/labels/a.txt", "")
    expected = {"cuhk01": (1, 0), "cuhk03": (1, 0), "market": (1, 0), "mot": (0, 1), "voc": (0, 1), "yolo": (0, 1)}
    for found in (read_data(tmp_path), [data for name in expected for data in read_data(tmp_path / name)]):
        assert {data.path.name: (len(data.train), len(data.scenes)) for data in found} == expected


@pytest.mark.parametrize(
    ("name", "message"), [("gone", "does not exist"), ("", "known layout"), ("a.jpg", "known layout")]
)
def test_anything_else_is_refused(tmp_path, name, message):
    save(tmp_path / "a.jpg")
    with pytest.raises(MosError, match=message):
        read_data(tmp_path / name)


def test_training_takes_each_source_once_and_no_test_only_set(tmp_path, caplog):
    for picture in ("a/0001001.png", "b/0001_00.jpg", "viper/cam_a/001_0.bmp", "viper/cam_b/001_90.bmp"):
        save(tmp_path / picture)
    with caplog.at_level("INFO", "training"):
        found = read_training_data([tmp_path / "b", tmp_path, tmp_path / "b/../a"])
    assert [data.path.name for data in found] == ["b", "a"]
    assert "viper, which is for testing only" in caplog.text
    with pytest.raises(MosError, match="viper is for testing only"):
        read_training_data([tmp_path / "a", tmp_path / "viper"])
