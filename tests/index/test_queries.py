import numpy as np
import pytest

from index import ChoosePersonError, MosError, Query
from index.crops import crop_pixels
from tests import toy
from tests.toy import ANN, BOB, DUMMY, box_at


@pytest.fixture(scope="module")
def index(toy_site):
    return toy_site.open()


def size_of(crop):
    return crop_pixels(crop).shape[1::-1]


@pytest.mark.parametrize("size", [(20, 50), (199, 199), (199, 20), (299, 449), (100, 2000)])
def test_a_small_picture_is_used_whole_though_nobody_is_found(index, size):
    scale = min(256 / max(size), 1)
    assert size_of(index.crop_of(toy.scene(size=size))) == pytest.approx([scale * side for side in size], abs=0.5)


@pytest.mark.parametrize("size", [(200, 199), (199, 200), (300, 900), (299, 448)])
def test_a_larger_picture_needs_a_person(index, size):
    with pytest.raises(ChoosePersonError, match="Nobody was found") as caught:
        index.crop_of(toy.scene(size=size))
    assert caught.value.people == []


def test_a_picture_that_one_person_mostly_covers_is_used_whole(index):
    assert size_of(index.crop_of(toy.scene((ANN, box_at(50, 20, 750)), size=(400, 800)))) == (128, 256)


def test_the_one_person_of_an_upright_photo_is_cut_out(index):
    photo = toy.scene((ANN, box_at(100, 300, 200)), (DUMMY, box_at(350, 300, 200)), size=(600, 900))
    assert size_of(index.crop_of(photo)) == pytest.approx((80, 200), abs=4)
    assert index.search(photo)[0].score > 0.99


def test_several_people_are_offered_from_left_to_right(index):
    photo = toy.scene((ANN, box_at(200)), (BOB, box_at(20)))
    with pytest.raises(ChoosePersonError, match="It shows 2 people") as caught:
        index.search(photo)
    np.testing.assert_allclose(caught.value.people, [box_at(20), box_at(200)], atol=2)
    assert caught.value.people == index.people_in(photo)


def test_a_box_is_clipped_to_the_picture_and_needs_no_detection(index):
    assert size_of(index.crop_of(toy.scene(), (300, -10, 400, 50))) == (20, 50)


@pytest.mark.parametrize("box", [(10, 10, 12, 90), (50, 50, 10, 10), (0, 0, float("nan"), 50)])
def test_an_empty_box_is_refused(index, box):
    with pytest.raises(MosError, match="too little"):
        index.crop_of(toy.scene(), box)


def test_a_path_its_content_and_its_pixels_are_the_same_query(index, tmp_path):
    path = toy.write_picture(tmp_path / "a.png", toy.crop(ANN))
    assert len({index.crop_of(form) for form in (path, str(path), path.read_bytes(), toy.crop(ANN))}) == 1


@pytest.mark.parametrize(
    "query",
    [np.zeros((80, 32), np.uint8), np.zeros((80, 32, 3)), np.zeros((0, 32, 3), np.uint8), b""]
    + [Query(), Query(rejected=(1,)), Query(confirmed=(999,)), Query((b"noise",)), Query((b"",))],
)
def test_what_is_no_query_is_refused(index, query):
    with pytest.raises(MosError):
        index.search(query)
