import io

import numpy as np
import pytest
from PIL import ExifTags, Image

from index import limits
from index.crops import crop_pixels
from tests import toy
from tests.app.client import ask


@pytest.mark.parametrize("form", ["JPEG", "HEIF"])
def test_a_phone_photo_is_outlined_and_cut_upright(address, own_site, form):
    photo, exif = io.BytesIO(), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(toy.scene(*toy.STILLS[toy.GROUP]))).save(photo, form, exif=exif.tobytes(), quality=95)

    choice = ask(address, "/api/pictures", "POST", photo.getvalue()).json()
    assert (choice["width"], choice["height"]) == (toy.WIDTH, toy.HEIGHT)
    np.testing.assert_allclose(choice["people"], [box for _, box in toy.STILLS[toy.GROUP]], atol=3)
    assert own_site.open().cases.all() == {}

    box = "&".join(f"box={edge}" for edge in toy.box_at(140))
    number = ask(address, f"/api/pictures?{box}", "POST", photo.getvalue()).json()["case"]
    (kept,) = own_site.open().cases.numbered(number).query().crops
    assert np.abs(crop_pixels(kept).astype(int) - toy.crop(toy.ANN)).mean() < 12


def test_an_upload_past_the_limit_is_refused_whether_or_not_it_declares_its_size(address, monkeypatch):
    monkeypatch.setattr(limits, "UPLOAD_MEGABYTES", 0.001)
    declared = ask(address, "/api/pictures", "POST", Content_Length=str(10**9))
    undeclared = ask(address, "/api/pictures", "POST", iter([bytes(1001)]))
    for answer in (declared, undeclared):
        assert answer.status == 400
        assert "the limit of 0.001 MB" in answer.json()["problem"]


def test_a_bad_box_or_case_gets_a_reason_and_opens_no_case(address, own_site):
    photo = (own_site.gallery / toy.ALONE).read_bytes()
    reasons = {
        "box=0&box=0&box=1&box=1": "too little",
        "box=nan&box=0&box=90&box=90": "too little",
        "box=1&box=2": "cannot be used",
        "case=7": "does not exist",
        f"case={2**70}": "cannot be used",
    }
    for parameters, reason in reasons.items():
        assert reason in ask(address, f"/api/pictures?{parameters}", "POST", photo).json()["problem"]
    assert own_site.open().cases.all() == {}
