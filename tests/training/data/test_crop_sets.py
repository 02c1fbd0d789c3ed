import pytest

from mos_model.errors import MosError
from tests.training.data.drawing import save
from training.data.crop_sets import read_cuhk01, read_cuhk03, read_market
from training.data.records import UNKNOWN


def labels(crops):
    return [(crop.person, crop.camera) for crop in crops]


def test_market_drops_junk_and_keeps_distractors_in_the_gallery_only(tmp_path):
    for split, names in {
        "bounding_box_train": ["0000_c1", "0002_c1", "0007_c6"],
        "query": ["0001_c3"],
        "bounding_box_test": ["-1_c1", "0000_c2", "0001_c4"],
    }.items():
        for name in names:
            save(tmp_path / split / f"{name}s1_001051_00.jpg.jpg")
    data = read_market(tmp_path)
    assert labels(data.train) == [(2, 1), (7, 6)]
    assert labels(data.query) == [(1, 3)]
    assert labels(data.gallery) == [(UNKNOWN, 2), (1, 4)]


def test_a_misnamed_market_crop_is_named(tmp_path):
    save(tmp_path / "bounding_box_train" / "holiday.jpg")
    with pytest.raises(MosError, match=r"holiday\.jpg is not named"):
        read_market(tmp_path)


@pytest.mark.parametrize(
    ("reader", "names"),
    [
        (read_cuhk01, ["0001002.png", "0001003.png", "0971001.png", "0971004.png"]),
        (read_cuhk03, ["0001_04.jpg", "0001_05.jpg", "0971_00.jpg", "0971_09.jpg"]),
    ],
)
def test_cuhk_shots_split_into_two_cameras(tmp_path, reader, names):
    for name in names:
        save(tmp_path / name)
    data = reader(tmp_path)
    assert labels(data.train) == [(1, 0), (1, 1), (971, 0), (971, 1)]
    assert (data.query, data.gallery) == (data.train[::2], data.train[1::2])


def test_one_matching_name_does_not_make_a_folder_a_data_set(tmp_path):
    save(tmp_path / "0001001.png")
    save(tmp_path / "holiday.png")
    assert read_cuhk01(tmp_path) is None
