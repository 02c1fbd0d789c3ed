"""Clips, judged from their decoded pixels."""

from datetime import datetime
from fractions import Fraction

import av
import numpy as np
import pytest

from index import MosError, write_clip
from index.media.recordings import read_frames
from index.painting import COVER, LINE
from tests import toy
from tests.footage import BITS, number_in, write_dav, write_recording
from tests.toy import ANN, BOB, Walk

WALK = Walk(ANN, 0, 3, 20, 200)


def indexed(site, **options):
    """The open index, and ANN's appearance in it."""
    site.build(**options)
    index = site.open()
    return index, index.search(toy.crop(ANN), 1)[0]


def clip_of(index, hit, folder, **options):
    write_clip(index, hit.appearance, folder / "clip.mp4", **options)
    return list(read_frames(folder / "clip.mp4", None))


def near(pixels, colour, tolerance=60):
    return np.abs(pixels.astype(int) - colour).max(-1) <= tolerance


def bounds(mask):
    rows, columns = np.flatnonzero(mask.any(1)), np.flatnonzero(mask.any(0))
    return np.array([columns[0], rows[0], columns[-1] + 1, rows[-1] + 1])


def figure(pixels):
    return bounds(near(pixels, toy.COLOURS[ANN.top]) | near(pixels, toy.COLOURS[ANN.bottom]))


def assert_plays_boxed(site, tmp_path, size=(toy.WIDTH, toy.HEIGHT), slack=7):
    index, hit = indexed(site)
    frames = clip_of(index, hit, tmp_path)
    with av.open(tmp_path / "clip.mp4") as container:
        (stream,) = container.streams
        assert (stream.codec_context.name, stream.codec_context.pix_fmt) == ("h264", "yuv420p")
        assert (stream.codec_context.width, stream.codec_context.height) == size
    content = (tmp_path / "clip.mp4").read_bytes()
    assert content.index(b"moov") < content.index(b"mdat")
    assert frames[-1].offset_s == pytest.approx(hit.end_s - hit.start_s, abs=0.1)
    for frame in frames:
        assert bounds(near(frame.pixels, LINE)) == pytest.approx(figure(frame.pixels), abs=slack)
    return frames


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        *((f"a.{suffix}", "libx264") for suffix in ("mp4", "mov", "mkv", "avi", "ts", "h264")),
        ("a.mp4", "libx265"),
        ("a.avi", "mjpeg"),
        ("a.avi", "mpeg4"),
        ("""cam: 50% #1/é 東 "<script>".mp4""", "libx264"),
    ],
)
def test_any_recording_gives_h264_with_the_person_boxed_in_every_frame(new_site, tmp_path, name, codec):
    toy.write_walks(new_site.gallery / name, [WALK], 3, codec=codec)
    assert len(assert_plays_boxed(new_site, tmp_path)) == 17  # all up to the last sighting


def test_a_dahua_recording(new_site, tmp_path):
    write_dav(new_site.gallery / "a.dav", toy.walk_frames([WALK], 3, 10), datetime(2024, 10, 1, 14))
    assert_plays_boxed(new_site, tmp_path)


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_rotated_recording_is_upright(new_site, tmp_path, turns):
    frames = [np.rot90(frame, -turns) for frame in toy.walk_frames([WALK], 3)]
    write_recording(new_site.gallery / "a.mp4", frames, toy.FPS, rotation=90 * turns)
    first = assert_plays_boxed(new_site, tmp_path)[0].pixels
    assert figure(first) == pytest.approx(WALK.box(0), abs=3)
    assert near(first[70, 36], toy.COLOURS[ANN.top])


def test_wide_pixels_become_square(new_site, tmp_path):
    frames = [frame[:, ::2] for frame in toy.walk_frames([WALK], 3)]
    write_recording(new_site.gallery / "a.mp4", frames, toy.FPS, aspect=Fraction(2))
    assert_plays_boxed(new_site, tmp_path, slack=9)


def test_an_interlaced_recording(new_site, tmp_path):
    toy.write_walks(new_site.gallery / "a.mp4", [WALK], 3, options={"flags": "+ildct+ilme"})
    assert_plays_boxed(new_site, tmp_path, slack=9)


def test_an_odd_size_becomes_even(new_site, tmp_path):
    toy.write_walks(new_site.gallery / "a.avi", [WALK], 3, size=(321, 181), codec="mjpeg")
    assert_plays_boxed(new_site, tmp_path)


def test_a_large_recording_is_reduced_and_its_boxes_with_it(new_site, tmp_path):
    walk = Walk(ANN, 0, 3, 100, 900, top=200, height=320)
    toy.write_walks(new_site.gallery / "a.mp4", [walk], 3, size=(1280, 720), options={"preset": "ultrafast"})
    assert_plays_boxed(new_site, tmp_path, size=(960, 540), slack=12)


def test_a_variable_rate_keeps_its_times(new_site, tmp_path):
    times = [0, 0.1, 0.2, 0.7, 0.8, 1.5, 1.6, 1.9, 2.1, 2.7]
    frames = [toy.scene((ANN, WALK.box(time))) for time in times]
    write_recording(new_site.gallery / "a.mkv", frames, times=times)
    assert [frame.offset_s for frame in assert_plays_boxed(new_site, tmp_path)] == pytest.approx(times)


def test_a_high_rate_is_capped(new_site, tmp_path):
    toy.write_walks(new_site.gallery / "a.mp4", [WALK], 3, fps=60)
    steps = np.diff([frame.offset_s for frame in assert_plays_boxed(new_site, tmp_path)])
    assert steps == pytest.approx(1 / 15, abs=0.002)


@pytest.mark.parametrize(("start_s", "end_s", "length_s"), [(0, 12, 4), (7, 12, 4), (5, 8, 2.67), (5, 5.1, 2)])
def test_a_clip_holds_the_best_scene_and_stays_with_the_person(new_site, tmp_path, start_s, end_s, length_s):
    frames = toy.walk_frames([Walk(ANN, start_s, end_s, 100, 150)], 12)
    for number, frame in enumerate(frames):
        frame[:40] = 255 * (number >> np.arange(toy.WIDTH) * BITS // toy.WIDTH & 1)[:, None]
    write_recording(new_site.gallery / "a.mp4", frames, toy.FPS)
    index, hit = indexed(new_site)
    shown = {number_in(frame.pixels) / toy.FPS: frame.pixels for frame in clip_of(index, hit, tmp_path)}
    assert pytest.approx(hit.offset_s) in list(shown)
    assert max(shown) - min(shown) == pytest.approx(length_s, abs=0.2)
    for time, pixels in shown.items():
        assert near(pixels, LINE).any() == (start_s <= time < end_s)
    assert length_s == 2 or start_s <= min(shown) <= max(shown) < end_s


def test_masking_shows_the_subject_and_covers_all_else(new_site, tmp_path):
    subject = Walk(ANN, 0, 3, 20, 200, top=5)
    toy.write_walks(new_site.gallery / "a.mp4", [subject, Walk(BOB, 0, 3, 40, 180, top=95)], 3)
    frames = clip_of(*indexed(new_site), tmp_path, masked=True)
    assert len(frames) == 17
    for frame in frames:
        assert bounds(~near(frame.pixels, COVER, 30)) == pytest.approx(subject.box(frame.offset_s), abs=4)
        assert near(frame.pixels[95:], COVER, 8).all()


def test_masking_shows_nothing_while_the_subject_is_hidden(new_site, tmp_path):
    walks = [Walk(ANN, 0, 1, 100, 100), Walk(BOB, 1, 2.6, 100, 100), Walk(ANN, 2.6, 4, 100, 100)]
    toy.write_walks(new_site.gallery / "a.mp4", walks, 4)
    index, hit = indexed(new_site)
    assert hit.end_s - hit.start_s > 3
    for frame in clip_of(index, hit, tmp_path, masked=True):
        assert near(frame.pixels, COVER, 12).all() == (0.7 < frame.offset_s < 2.6)
    assert all(near(frame.pixels, LINE).any() for frame in clip_of(index, hit, tmp_path)[:6])


def test_masking_shows_nothing_past_a_change_of_size(new_site, tmp_path):
    first = toy.write_walks(tmp_path / "1.h264", [Walk(ANN, 0, 1, 100, 100)], 0.7, fps=30)
    second = toy.write_walks(tmp_path / "2.h264", [Walk(BOB, 0, 1, 100, 100)], 1, fps=30, size=(320, 160))
    (new_site.gallery / "a.h264").write_bytes(first.read_bytes() + second.read_bytes())
    frames = clip_of(*indexed(new_site), tmp_path, masked=True)
    assert {frame.size for frame in frames} == {(320, 180)}
    assert [near(frame.pixels, COVER, 12).all() for frame in frames] == [frame.offset_s > 0.7 for frame in frames]


def test_a_picture_has_no_clip(toy_site, tmp_path):
    index = toy_site.open()
    with pytest.raises(MosError, match="is a picture, so it has no clip"):
        write_clip(index, index.search(toy.crop(toy.DAN), 1)[0].appearance, tmp_path / "clip.mp4")


@pytest.mark.parametrize(("content", "message"), [(None, "no longer in the gallery"), (b"other", "has changed")])
def test_a_lost_file_is_refused_and_nothing_is_written(new_site, tmp_path, content, message):
    file = toy.write_walks(new_site.gallery / "a.mp4", [WALK], 3)
    index, hit = indexed(new_site)
    file.unlink()
    if content:
        file.write_bytes(content)
    with pytest.raises(MosError, match=message):
        clip_of(index, hit, tmp_path)
    assert not list(tmp_path.glob("*clip*"))
