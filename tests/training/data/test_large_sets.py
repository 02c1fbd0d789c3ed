import shutil
from collections import Counter
from itertools import product

import pytest

from mos_model.errors import MosError
from tests.training.data.drawing import write
from training.data.recognise import read_data


def write_msmt(folder, train="train", test="test"):
    for split, person, camera in (("train", 0, 1), ("val", 1, 2), ("query", 0, 14), ("gallery", 12, 5)):
        name = f"{person:04}/{person:04}_003_{camera:02}_0303morning_0015_0_ex.jpg"
        write(folder / (train if split in ("train", "val") else test) / name, "")
        write(folder / f"list_{split}.txt", f"\ufeff{name} {person}\r\n\r\n")
    return folder


@pytest.mark.parametrize("folders", [("train", "test"), ("mask_train_v2", "mask_test_v2")])
def test_both_releases_of_msmt17_are_read_without_their_validation_list(tmp_path, folders):
    (data,) = read_data(write_msmt(tmp_path, *folders))
    crops = data.train + data.query + data.gallery
    assert [(crop.person, crop.camera) for crop in crops] == [(0, 1), (0, 14), (12, 5)]
    assert all(crop.source.is_file() for crop in crops)


def test_what_msmt17_lacks_is_named(tmp_path):
    write(write_msmt(tmp_path) / "list_query.txt", "\n0000/holiday.jpg 0")
    with pytest.raises(MosError, match=r"list_query\.txt, line 2: expected a picture and its person"):
        read_data(tmp_path)
    next(tmp_path.glob("train/0000/*")).unlink()
    with pytest.raises(MosError, match=r"_0_ex\.jpg is missing .*list_train\.txt"):
        read_data(tmp_path)
    shutil.rmtree(tmp_path / "test")
    with pytest.raises(MosError, match="lists but not its pictures"):
        read_data(tmp_path)


@pytest.fixture
def sysu(tmp_path):
    """Person 4 passes camera 1 only briefly, and camera 5 never. Person 5 is in no list."""
    for person, camera in product(range(1, 6), range(1, 7)):
        for shot in range({(4, 1): 3, (4, 5): 0}.get((person, camera), 12)):
            write(tmp_path / f"cam{camera}/{person:04}/{shot + 1:04}.jpg", "")
    for split, people in (("train", "1"), ("val", "2\r\n"), ("test", "3,4\n")):
        write(tmp_path / f"exp/{split}_id.txt", people)
    return tmp_path


def places(crops):
    return Counter((crop.person, crop.camera) for crop in set(crops))


def test_sysu_searches_ten_colour_galleries_with_every_infrared_crop(sysu):
    (data,) = read_data(sysu)
    assert places(data.train) == dict.fromkeys(product((1, 2), range(1, 7)), 12)
    settings = product([("all-search", (1, 2, 4, 5)), ("indoor", (1, 2))], [("single-shot", 1), ("multi-shot", 10)])
    for protocol, ((place, cameras), (shot, count)) in zip(data.protocols, settings, strict=True):
        assert (protocol.name, protocol.infrared) == (f"SYSU-MM01 {place} {shot}, seeded draws", True)
        assert len({tuple(split.gallery) for split in protocol.splits}) == 10
        expected = dict.fromkeys(set(product((3, 4), cameras)) - {(4, 5)}, count) | {(4, 1): min(count, 3)}
        for split in protocol.splits:
            assert places(split.query) == dict.fromkeys(product((3, 4), (3, 6)), 12)
            assert places(split.gallery) == expected
    assert read_data(sysu) == [data]


def test_a_missing_camera_of_sysu_is_named(sysu):
    shutil.rmtree(sysu / "cam6")
    with pytest.raises(MosError, match="not cam6"):
        read_data(sysu)
