import io
from datetime import datetime, timedelta, timezone

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image

from index import limits
from index.media.pictures import FORMATS, MediaError, encode_jpeg, open_picture, pixels, read_picture, taken_at

COLOURS = np.array([[(200, 30, 30), (30, 200, 30)], [(30, 30, 200), (220, 220, 40)]], np.uint8)
UPRIGHT = COLOURS.repeat(24, 0).repeat(32, 1)
# How a camera stores an upright picture under each EXIF orientation.
STORED = {
    1: UPRIGHT,
    2: UPRIGHT[:, ::-1],
    3: UPRIGHT[::-1, ::-1],
    4: UPRIGHT[::-1],
    5: UPRIGHT.swapaxes(0, 1),
    6: np.rot90(UPRIGHT),
    7: UPRIGHT[::-1, ::-1].swapaxes(0, 1),
    8: np.rot90(UPRIGHT, -1),
}


def encoded(image, kind, **options):
    file = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(file, kind, **options)
    return file.getvalue()


def assert_upright(picture):
    assert (picture.shape, picture.dtype) == (UPRIGHT.shape, np.uint8)
    np.testing.assert_allclose(picture[12::24, 16::32].astype(int), COLOURS, atol=8)


@pytest.fixture(scope="module")
def files():
    return {kind: encoded(UPRIGHT, kind) for kind in FORMATS}


@pytest.mark.parametrize("kind", FORMATS)
def test_every_format_is_read_whatever_its_name(tmp_path, files, kind):
    (tmp_path / "é 門 %#.JPG").write_bytes(files[kind])
    assert_upright(read_picture(tmp_path / "é 門 %#.JPG"))


@pytest.mark.parametrize(
    ("kind", "orientation"),
    [("JPEG", value) for value in STORED] + [(kind, 6) for kind in ("PNG", "TIFF", "WEBP", "AVIF", "HEIF")],
)
def test_orientation_is_applied_once(kind, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    assert_upright(read_picture(encoded(STORED[orientation], kind, exif=exif.tobytes())))


@pytest.mark.parametrize(("mode", "kind"), [("CMYK", "JPEG"), ("CMYK", "TIFF"), ("P", "PNG"), ("RGBA", "PNG")])
def test_colour_modes_keep_their_colours(mode, kind):
    assert_upright(read_picture(encoded(Image.fromarray(UPRIGHT).convert(mode, palette=Image.Palette.ADAPTIVE), kind)))


@pytest.mark.parametrize(
    ("value", "kind"), [(np.uint8(100), "PNG"), (np.uint16(25700), "PNG"), (np.uint16(25700), "TIFF")]
)
def test_grey_keeps_its_brightness(value, kind):
    assert read_picture(encoded(np.full((1, 1), value), kind)).tolist() == [[[100, 100, 100]]]


def test_transparency_is_white():
    image = np.array([[(0, 0, 0, 0), (200, 30, 30, 255)]], np.uint8)
    assert read_picture(encoded(image, "PNG")).tolist() == [[[255, 255, 255], [200, 30, 30]]]


def test_broken_metadata_does_not_cost_the_pixels():
    assert_upright(read_picture(encoded(UPRIGHT, "JPEG", icc_profile=b"broken", exif=b"Exif\0\0broken")))
    assert_upright(read_picture(encoded(UPRIGHT, "PNG", icc_profile=b"broken", exif=b"Exif\0\0broken")))


@pytest.mark.filterwarnings("ignore:::PIL.*")
def test_an_exif_tag_that_holds_no_value_does_not_cost_the_pixels():
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 3
    content, tag = encoded(STORED[3], "HEIF", exif=exif.tobytes()), bytes.fromhex("0112 0003 000000")
    assert tag + b"\1" in content
    assert_upright(read_picture(content.replace(tag + b"\1", tag + b"\5")))


@pytest.mark.parametrize("kind", FORMATS)
def test_a_truncated_picture_is_refused_quietly(files, kind, capfd):
    with pytest.raises(MediaError, match=r"^[^\n]+$"):
        read_picture(files[kind][: len(files[kind]) * 9 // 10 - 20])
    assert capfd.readouterr().err == ""


def test_unreadable_files_give_the_cause(tmp_path):
    for source, cause in [(b"", "is empty"), (b"hello", "not a picture"), (tmp_path / "gone.jpg", "No such file")]:
        with pytest.raises(MediaError, match=cause):
            read_picture(source)


def test_too_many_pixels_are_refused_before_decoding(files, monkeypatch):
    monkeypatch.setattr(limits, "MEGAPIXELS", 0.001)
    with pytest.raises(MediaError, match=r"the limit is 0\.001"):
        read_picture(files["PNG"][:60])


@pytest.mark.filterwarnings("ignore:::PIL.*")  # pytest drops the filter that the module sets
@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.sampled_from(FORMATS), st.lists(st.tuples(st.integers(0, 600), st.integers(0, 255)), max_size=4))
def test_a_mutated_picture_is_read_or_refused(files, kind, changes):
    content = bytearray(files[kind])
    for place, value in changes:
        content[place % len(content)] = value
    try:
        with open_picture(bytes(content)) as image:
            taken_at(image)
            picture = pixels(image)
    except MediaError:
        return
    assert (picture.shape[2], picture.dtype) == (3, np.uint8)


@pytest.mark.parametrize(
    ("taken", "offset", "expected"),
    [
        ("2024:10:01 14:10:05", None, datetime(2024, 10, 1, 14, 10, 5)),
        ("2024:10:01 14:10:05", "   :  ", datetime(2024, 10, 1, 14, 10, 5)),
        ("2024:10:01 14:10:05", "-05:00", datetime(2024, 10, 1, 14, 10, 5, tzinfo=timezone(timedelta(hours=-5)))),
        ("0000:00:00 00:00:00", None, None),
        ("1970:01:01 00:00:09", None, None),
        (None, None, None),
    ],
)
def test_taken_at(taken, offset, expected):
    exif = Image.Exif()
    tags = {ExifTags.Base.DateTimeOriginal: taken, ExifTags.Base.OffsetTimeOriginal: offset}
    exif[ExifTags.IFD.Exif] = {tag: value for tag, value in tags.items() if value}
    with open_picture(encoded(UPRIGHT, "JPEG", exif=exif)) as image:
        assert taken_at(image) == expected
        pixels(image)
        assert taken_at(image) == expected


def test_jpeg_round_trip():
    assert_upright(read_picture(encode_jpeg(UPRIGHT)))
