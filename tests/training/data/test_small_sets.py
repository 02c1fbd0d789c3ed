"""The readers only list files, so these sets have their real sizes and empty pictures."""

import pytest

from mos_model.errors import MosError
from tests.training.data.drawing import write
from training.data.recognise import read_data
from training.data.records import UNKNOWN

LAYOUTS = {
    "VIPeR": [f"cam_{camera}/{n:03}_{45 * (n % 5)}.bmp" for camera in "ab" for n in range(632)],
    "PRID2011": [f"cam_{c}/person_{n + 1:04}.png" for c, count in (("a", 385), ("b", 749)) for n in range(count)],
    "GRID": [f"{side}/{n + 1:04}_{c}_9_9.jpeg" for side, c in (("probe", 1), ("gallery", 2)) for n in range(250)]
    + [f"gallery/0000_3_{n}_9.jpeg" for n in range(775)],
    "i-LIDS": [f"Persons/{n + 1:04}{shot + 1:03}.jpg" for n in range(119) for shot in range(4)],
}


@pytest.fixture(scope="module")
def sets(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sets")
    for name, files in LAYOUTS.items():
        for file in files:
            write(folder / name / file, "")
    return folder


def people(crops):
    return [crop.person for crop in crops if crop.person != UNKNOWN]


@pytest.mark.parametrize(
    ("name", "queries", "gallery"),
    [("VIPeR", 316, 316), ("PRID2011", 100, 649), ("GRID", 125, 900), ("i-LIDS", 60, 60)],
)
def test_ten_different_splits_give_each_query_one_match(sets, name, queries, gallery):
    (data,) = read_data(sets / name)
    (protocol,) = data.protocols
    assert (protocol.name, data.train, data.test_only) == (name, [], True)
    assert len({tuple(split.query) for split in protocol.splits}) == 10
    for split in protocol.splits:
        assert (len(set(people(split.query))), len(split.query), len(split.gallery)) == (queries, queries, gallery)
        assert people(split.query) == people(split.gallery)
        assert not {crop.source for crop in split.query} & {crop.source for crop in split.gallery}


def test_prid_searches_camera_b_from_camera_a_for_the_people_in_both(sets):
    for split in read_data(sets / "PRID2011")[0].protocols[0].splits:
        assert {crop.source.parent.name for crop in split.query} == {"cam_a"}
        assert {crop.source.parent.name for crop in split.gallery} == {"cam_b"}
        assert max(people(split.gallery)) <= 200


def test_the_splits_never_change(sets):
    splits = read_data(sets / "VIPeR")[0].protocols[0].splits
    assert [sum(people(split.query)) for split in (splits[0], splits[9])] == [100058, 94788]


def test_the_pictures_of_ilids_are_not_taken_for_cuhk01_which_trains(sets):
    assert read_data(sets / "i-LIDS/Persons")[0].test_only


def test_a_stray_picture_is_named_and_a_site_with_such_cameras_is_no_data_set(tmp_path):
    for camera in ("cam_a", "cam_b"):
        write(tmp_path / camera / "monday.jpg", "")
    with pytest.raises(MosError, match="known layout"):
        read_data(tmp_path)
    write(tmp_path / "cam_a/person_0001.png", "")
    with pytest.raises(MosError, match=r"monday\.jpg is not named like person_0001"):
        read_data(tmp_path)
