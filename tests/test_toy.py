import numpy as np
import pytest

from export.bundle import Bundle
from index.crops import crop_pixels
from index.media.pictures import encode_jpeg
from tests import toy


@pytest.mark.parametrize(
    ("size", "height", "min_height"),
    [((320, 180), 30, None), ((320, 180), 170, None), ((1920, 1080), 70, None), ((1920, 1080), 700, None)]
    + [((640, 480), 24, 8)],
)
def test_the_proposer_boxes_each_figure(toy_model, size, height, min_height):
    people = toy.ANN, toy.BOB, toy.CAT, toy.DAN
    drawn = [toy.box_at(3 + n * size[0] / 4, 5, height) for n in range(len(people))]
    pixels = crop_pixels(encode_jpeg(toy.scene(*zip(people, drawn, strict=True), size=size), 80))
    found, _ = Bundle.open(toy_model).find_people(pixels, min_height)
    np.testing.assert_allclose(sorted(found.tolist()), drawn, atol=max(2, height / 50))


def test_the_embedder_tells_people_apart(toy_model):
    people = toy.ANN, toy.LOOKALIKE, toy.BOB, toy.CAT, toy.DAN, toy.EVE, toy.DUMMY
    vectors, margins = Bundle.open(toy_model).embed([toy.crop(person) for person in people])
    np.testing.assert_allclose(vectors @ vectors[0], [1, 0.5, 0, 0, 0, 0, 0.5], atol=0.05)
    assert (margins > 0).tolist() == [True] * 6 + [False]


def test_the_ready_site_holds_what_its_description_says(own_site):
    index = own_site.open()
    status = index.status()
    assert (status.files, status.appearances, status.rejected) == (5, 8, 1)
    assert status.gallery == str(own_site.gallery)
    hits = index.search(toy.crop(toy.ANN))
    assert [hit.strength for hit in hits] == ["strong"] * 3 + ["possible"] + ["weak"] * 4
    assert {hit.path for hit in hits[:3]} == {toy.ENTRANCE, toy.GROUP, toy.LIFTS}
