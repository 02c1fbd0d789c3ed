"""An odd file gives the same people, boxes and times as its clean twin: in a build, as a query and in training."""

from datetime import datetime
from fractions import Fraction

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps

from index import Filters
from tests import toy
from tests.footage import write_dav, write_recording
from tests.toy import ANN, BOB, Walk
from training.data.mot import read_mot
from training.data.records import load

STAMP = "2024-10-01_14-00-00"
FIGURES = {ANN: toy.box_at(40, 20), BOB: toy.box_at(200, 80)}
SCENE = toy.scene(*FIGURES.items())
WALKS = {ANN: Walk(ANN, 0, 2, 10, 90, top=8), BOB: Walk(BOB, 1, 2, 250, 220, top=96)}
FRAMES = toy.walk_frames(WALKS.values(), 2)
PIXELS_OUT = 3


def saved(image=None, **options):
    return lambda path: (image or Image.fromarray(SCENE)).save(path, **{"quality": 95} | options)


def oriented(orientation):
    """Stored so that the tag turns it upright: six of the turns undo themselves, and two undo each other."""
    image = Image.fromarray(SCENE)
    image.getexif()[ExifTags.Base.Orientation] = {6: 8, 8: 6}.get(orientation, orientation)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return saved(Image.fromarray(np.asarray(ImageOps.exif_transpose(image))), exif=exif.tobytes())


def transparent():
    alpha = (SCENE != toy.GREY).any(2, keepdims=True).astype(np.uint8)
    return saved(Image.fromarray(np.concatenate([SCENE * alpha, 255 * alpha], 2)))


def recorded(frames=FRAMES, fps=toy.FPS, **how):
    return lambda path: write_recording(path, frames, fps, **how)


def joined(path):
    path.write_bytes(b"".join(write_recording(path, part, toy.FPS).read_bytes() for part in (FRAMES[:6], FRAMES[6:])))


UNEVEN = [0, 1, 2, 4, 6, 7, 8, 10, 11]
PICTURES = {
    **{f"orientation {value}.jpg": oriented(value) for value in range(1, 9)},
    **{f"format.{suffix}": saved() for suffix in ("heic", "webp", "avif", "tiff", "bmp", "gif", "JPG")},
    "png.jpg": saved(format="PNG"),
    "cmyk.jpg": saved(Image.fromarray(SCENE).convert("CMYK")),
    "palette.png": saved(Image.fromarray(SCENE).quantize()),
    "transparent.png": transparent(),
    "=é 門 'a\" 100%d #1 <script>.jpg": saved(),
}
RECORDINGS = {
    **{f"format.{suffix}": recorded() for suffix in ("mp4", "MOV", "mkv", "avi", "ts", "h264")},
    "format.dav": lambda path: write_dav(path, FRAMES, datetime(2024, 10, 1, 14), toy.FPS),
    "h265.mp4": recorded(codec="libx265"),
    "mjpeg.avi": recorded(codec="mjpeg", options={"qmin": "2", "qmax": "2"}),
    "rotated.mov": recorded([np.rot90(frame, -1) for frame in FRAMES], rotation=90),
    "wide pixels.mp4": recorded([frame[:, ::2] for frame in FRAMES], aspect=Fraction(2)),
    "interlaced.ts": recorded(options={"x264-params": "tff=1"}),
    "wrong and variable rate.mkv": recorded([FRAMES[n] for n in UNEVEN], 25, times=[n / 6 for n in UNEVEN]),
    "restarting.ts": joined,
}
ESTIMATED = {"format.h264", "restarting.ts"}


def path_of(name):
    return f"{name}/{STAMP}.{name.rpartition('.')[2]}"


@pytest.fixture(scope="module")
def site(tmp_path_factory, toy_model):
    """Each file is a camera of its own."""
    folder = tmp_path_factory.mktemp("odd")
    site = toy.ToySite(folder / "gallery", folder / "index", toy_model)
    for name, write in (PICTURES | RECORDINGS).items():
        (site.gallery / name).mkdir(parents=True)
        write(site.gallery / path_of(name))
    assert site.build().problems == {}
    return site


@pytest.fixture(scope="module")
def index(site):
    return site.open()


def hit_of(index, name, person):
    hits = index.search(toy.crop(person), filters=Filters((name,)))
    assert [hit.score > 0.9 for hit in hits] == [True, False]
    assert (hits[0].path, hits[0].width, hits[0].height) == (path_of(name), toy.WIDTH, toy.HEIGHT)
    return hits[0]


@pytest.mark.parametrize("name", PICTURES)
def test_an_odd_picture(site, index, name):
    file = site.gallery / path_of(name)
    for person, box in FIGURES.items():
        hit = hit_of(index, name, person)
        assert (hit.box, f"{hit.time:%F_%H-%M-%S}") == (pytest.approx(box, abs=PIXELS_OUT), STAMP)
    for query in (file, file.read_bytes(), load(file)):
        np.testing.assert_allclose(index.people_in(query), list(FIGURES.values()), atol=PIXELS_OUT)


@pytest.mark.parametrize("name", RECORDINGS)
def test_an_odd_recording(index, name):
    for person, walk in WALKS.items():
        hit = hit_of(index, name, person)
        seen, times = list(index.sightings(hit.appearance)), np.arange(3 * walk.start_s, 3 * walk.end_s) / 3
        np.testing.assert_allclose([s.offset_s for s in seen], times, atol=0.01)
        np.testing.assert_allclose([s.box for s in seen], [walk.box(time) for time in times], atol=PIXELS_OUT)
        assert (f"{hit.start:%F %T}", hit.time_estimated) == (f"2024-10-01 14:00:0{walk.start_s}", name in ESTIMATED)
    assert pytest.approx(hit.box, abs=1) in index.people_in(index.scene(hit.appearance))


@pytest.mark.parametrize("name", ["rotated.mov", "wide pixels.mp4", "interlaced.ts", "format.h264"])
def test_an_odd_recording_trains_as_its_twin(index, tmp_path, name):
    RECORDINGS[name](tmp_path / name)
    x1, y1, x2, y2 = WALKS[ANN].box(1)
    (tmp_path / name).with_suffix(".txt").write_text(f"7,1,{x1 + 1},{y1 + 1},{x2 - x1},{y2 - y1},1,1,1")
    data = read_mot(tmp_path / name)
    assert [scene.time for scene in data.scenes if len(scene.boxes)] == [pytest.approx(1)]
    assert index.search(load(data.train[0].source), 1)[0].score > 0.9
    np.testing.assert_allclose(load(data.train[0].source)[[20, 60], 16], toy.crop(ANN)[[20, 60], 16], atol=25)


def test_a_change_of_size_ends_the_tracks_and_boxes_follow_their_frame(new_site):
    path, larger = new_site.gallery / "a.ts", [frame.repeat(2, 0).repeat(2, 1) for frame in FRAMES[3:6]]
    path.write_bytes(b"".join(write_recording(path, part, 3).read_bytes() for part in (FRAMES[:3], larger)))
    new_site.build()
    first, second = sorted(new_site.open().search(toy.crop(ANN)), key=lambda hit: hit.start_s)
    assert (first.width, first.start_s, second.width, second.start_s) == (320, 0, 640, pytest.approx(1))
    assert second.box == pytest.approx([2 * edge for edge in WALKS[ANN].box(second.offset_s / 2)], abs=2 * PIXELS_OUT)


@pytest.mark.parametrize(("width", "height"), [(3840, 2160), (8000, 6000)])
def test_a_large_scene_gives_people_of_a_twentieth_of_its_height(new_site, width, height):
    box = toy.box_at(width - 400, height - 500, height // 20)
    toy.write_picture(new_site.gallery / "a.jpg", toy.scene((ANN, box), size=(width, height)))
    new_site.build()
    (hit,) = new_site.open().search(toy.crop(ANN, 50))
    assert (hit.score > 0.9, hit.box) == (True, pytest.approx(box, abs=height / 200))


def test_a_name_gives_camera_and_time_and_the_settings_correct_them_with_no_build(new_site):
    for path in ("Lobby_ch3_main_20241001100001_20241001110001.mp4", "2024-12-01/yard/10.00.01.mp4"):
        write_recording(new_site.gallery / path, FRAMES[:2], toy.FPS)
    new_site.build()
    (new_site.index / "site.toml").write_text('zone = "Europe/London"\n[cameras.yard]\nclock_offset_s = -90')
    assert {hit.camera: hit.time.isoformat() for hit in new_site.open().search(toy.crop(ANN))} == {
        "Lobby_ch3": "2024-10-01T10:00:01+01:00",
        "yard": "2024-12-01T09:58:31+00:00",
    }
