"""The shipped model on the sample footage, through ONNX Runtime."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import app
from index import Index, build_index
from index.media.pictures import read_picture
from index.media.recordings import frame_at
from index.queries import ChoosePersonError
from mos_model import STARTER, boxes

SAMPLE = Path(app.__file__).with_name("sample")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sample")
    shutil.copytree(SAMPLE / "gallery", folder / "gallery")
    build_index(folder / "gallery", folder / "index", fps=0.5, device="cpu")
    return folder


def red_share(pixels):
    red, green, blue = pixels.astype(int).transpose(2, 0, 1)
    return ((red > 1.5 * green + 20) & (red > 1.3 * blue)).mean()


def test_it_is_small_enough_to_ship():
    assert STARTER.stat().st_size <= 36_000_000


@pytest.mark.parametrize(("query", "wears_red"), [("red-jacket.jpg", True), ("long-black-coat.jpg", False)])
def test_the_best_hit_wears_the_querys_colour(site, query, wears_red):
    picture = read_picture(SAMPLE / "queries" / query)
    (hit,) = Index(site / "index", device="cpu").search(picture, top=1)
    found = boxes.cut(frame_at(site / "gallery" / hit.path, hit.offset_s), np.array(hit.box))
    assert (red_share(picture) > 0.05) == (red_share(found) > 0.05) == wears_red


def test_a_photo_of_several_people_offers_them(site):
    with pytest.raises(ChoosePersonError) as refusal:
        Index(site / "index", device="cpu").search(SAMPLE / "queries" / "several-people.jpg")
    assert len(refusal.value.people) >= 5
