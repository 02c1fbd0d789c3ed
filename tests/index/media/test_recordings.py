from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta, timezone
from fractions import Fraction

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from index import limits
from index.media.pictures import MediaError
from index.media.recordings import RECORDING_SUFFIXES, Recording, frame_at, read_frames
from tests.footage import number_in, numbered_frames, packet_spans, write_dav, write_recording

NO_REORDERING = {"options": {"bf": "0"}}
KINDS = {
    "h264.mp4": {},
    "open-gop.mp4": {"options": {"x264-params": "open-gop=1:b-adapt=0"}},
    "fragments.mp4": {"muxer": {"movflags": "frag_keyframe+empty_moov"}},
    "h265.mp4": {"codec": "libx265"},
    "h264.mov": {},
    "h264.mkv": {},
    "h264.flv": {},
    "h264.ts": {},
    "h265.ts": {"codec": "libx265"},
    "h264.avi": {},
    "mpeg4.avi": {"codec": "mpeg4"},
    "mjpeg.avi": {"codec": "mjpeg"},
    "vp8.webm": {"codec": "libvpx"},
    "reordered.h264": {},
    "plain.264": NO_REORDERING,
    "raw.hevc": {"codec": "libx265"},
}
RAW = ("reordered.h264", "plain.264", "raw.hevc")
NAMES = [*KINDS, "dahua.dav", "joined.ts"]


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    """The same 40 frames at 10 a second, in every kind of file."""
    folder = tmp_path_factory.mktemp("clips")
    frames = numbered_frames(40)
    for name, how in KINDS.items():
        write_recording(folder / name, frames, **how)
    write_dav(folder / "dahua.dav", frames, datetime(2024, 10, 1, 10, 0, 1))
    join(folder / "joined.ts", frames[:17], frames[17:])
    return folder


def join(path, *parts):
    path.write_bytes(b"".join(write_recording(path, part).read_bytes() for part in parts))
    return path


def read(path, fps=None, *span):
    with Recording(path) as recording:
        return recording, [(frame.offset_s, frame.pixels) for frame in recording.frames(fps, *span)]


def numbers(frames):
    return [(round(offset, 3), number_in(pixels)) for offset, pixels in frames]


def exactly(frames):
    return [(offset, pixels.tobytes()) for offset, pixels in frames]


@pytest.mark.parametrize("name", NAMES)
def test_every_kind_of_file_gives_the_same_frames_and_times(clips, name):
    recording, frames = read(clips / name, 2)
    assert (clips / name).suffix in RECORDING_SUFFIXES
    assert numbers(frames) == [(number / 10, number) for number in range(0, 40, 5)]
    assert (recording.rate, recording.end_s) == pytest.approx((10, 4), abs=0.01)
    assert recording.gaps == []
    assert recording.estimated == (name in (*RAW, "joined.ts"))


@pytest.mark.parametrize("name", NAMES)
def test_frame_at_returns_the_indexed_frame(clips, name):
    for offset, pixels in read(clips / name)[1][1::9]:
        np.testing.assert_array_equal(frame_at(clips / name, offset), pixels)


@settings(derandomize=True, deadline=None, max_examples=80)
@given(st.sampled_from(NAMES), st.sampled_from([None, 0.7, 2, 3, 25]), st.integers(0, 90), st.integers(0, 90))
def test_a_stretch_equals_that_part_of_an_unbroken_read(clips, name, fps, start, length):
    start_s, end_s = start / 20, (start + length) / 20
    expected = [frame for frame in read(clips / name, fps)[1] if start_s <= round(frame[0], 6) < end_s]
    recording, frames = read(clips / name, fps, start_s, end_s)
    assert exactly(frames) == exactly(expected)
    assert recording.gaps == []


@pytest.mark.parametrize("name", ["h264.mp4", "h264.mkv", "h264.ts", "mpeg4.avi", "plain.264", "dahua.dav"])
def test_a_late_start_decodes_only_from_the_key_frame_before_it(clips, name):
    with Recording(clips / name) as recording:
        frame = next(recording.frames(None, 3.3))
        assert (frame.number, number_in(frame.pixels)) == (3, 33)


def test_there_is_no_frame_past_the_end(clips):
    with pytest.raises(MediaError, match=r"no frame at 9\.0 s"):
        frame_at(clips / "h264.mp4", 9)


def test_pixels_are_converted_once_and_outlive_the_file(clips):
    frames = list(read_frames(clips / "h264.mp4", 2))
    with ThreadPoolExecutor(2) as pool:
        found = list(pool.map(lambda frame: number_in(frame.pixels), frames))
    assert found == [frame.number for frame in frames] == list(range(0, 40, 5))
    assert frames[0].pixels is frames[0].pixels


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_a_variable_rate_is_sampled_by_timestamp(tmp_path, name):
    times = [5 + time for time in (0, 0.04, 0.08, 0.45, 0.52, 0.6, 1.3, 1.35, 1.5, 2.1)]
    path = write_recording(tmp_path / name, numbered_frames(10), fps=25, times=times)
    recording, frames = read(path, 2)
    assert numbers(frames) == [(0, 0), (0.52, 4), (1.3, 6), (1.5, 8), (2.1, 9)]
    assert (recording.gaps, recording.estimated) == ([], False)
    assert number_in(frame_at(path, 1.35)) == 7


def test_a_pause_is_a_gap_in_whichever_stretch_it_falls(tmp_path):
    times = [number / 10 + 8 * (number >= 20) for number in range(40)]
    path = write_recording(tmp_path / "a.mkv", numbered_frames(40), times=times)
    assert read(path)[0].gaps == [(2, 10)]
    assert read(path, 2, 0, 5)[0].gaps + read(path, 2, 5)[0].gaps == [(2, 5), (5, 10)]


def test_a_slow_camera_has_no_gaps(tmp_path):
    path = write_recording(tmp_path / "a.mp4", numbered_frames(6), fps=Fraction(1, 5))
    recording, frames = read(path, 2)
    assert numbers(frames) == [(5 * number, number) for number in range(6)]
    assert (recording.gaps, recording.end_s) == ([], 30)


def test_timestamps_that_restart_from_far_ahead_run_on(tmp_path):
    late = write_recording(tmp_path / "late.ts", numbered_frames(10), times=[900 + n / 10 for n in range(10)])
    early = write_recording(tmp_path / "early.ts", numbered_frames(10, first=10))
    late.write_bytes(late.read_bytes() + early.read_bytes())
    assert numbers(read(late, 2)[1]) == [(0, 0), (0.5, 5), (1, 10), (1.5, 15)]


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_a_rotation_tag_is_applied(tmp_path, degrees):
    stored = [np.rot90(frame, -degrees // 90) for frame in numbered_frames(3, first=37)]
    pixels = frame_at(write_recording(tmp_path / "a.mov", stored, rotation=degrees), 0)
    assert (pixels.shape, number_in(pixels)) == ((48, 64, 3), 37)


@pytest.mark.parametrize(
    ("size", "aspect", "shown"),
    [
        ((704, 576), Fraction(12, 11), (768, 576)),
        ((704, 288), Fraction(6, 11), (704, 528)),
        ((704, 288), None, (704, 528)),
        ((704, 288), Fraction(1), (704, 288)),
    ],
)
def test_pixels_that_are_not_square_are_stretched(tmp_path, size, aspect, shown):
    pixels = frame_at(write_recording(tmp_path / "a.mp4", numbered_frames(1, *size, first=37), aspect=aspect), 0)
    assert (pixels.shape[1::-1], number_in(pixels)) == (shown, 37)


def test_an_interlaced_frame_shows_one_instant(tmp_path):
    combed = np.zeros((48, 64, 3), np.uint8)
    combed[0::2, 8:24] = combed[1::2, 40:56] = 255
    path = write_recording(tmp_path / "a.ts", [combed] * 3, options={"x264-params": "tff=1"})
    pixels = frame_at(path, 0.1)
    assert pixels.shape == (48, 64, 3)
    assert pixels[:, 10:22].min() > 230
    assert pixels[:, 42:54].max() < 25


def test_size_belongs_to_the_frame(tmp_path):
    path = join(tmp_path / "a.ts", numbered_frames(10), numbered_frames(10, 96, 64, first=10))
    frames = read(path, 2)[1]
    assert numbers(frames) == [(0, 0), (0.5, 5), (1, 10), (1.5, 15)]
    assert [pixels.shape[:2] for _, pixels in frames] == [(48, 64), (48, 64), (64, 96), (64, 96)]
    assert exactly(read(path, 2, 1.5)[1]) == exactly(frames[3:])


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "libx264"), ("a.avi", "mjpeg")])
def test_colours_survive(tmp_path, name, codec):
    path = write_recording(tmp_path / name, [np.full((48, 64, 3), (200, 30, 90), np.uint8)], codec=codec)
    assert frame_at(path, 0)[20, 20].tolist() == pytest.approx([200, 30, 90], abs=4)


def overwrite(path, start, data):
    content = bytearray(path.read_bytes())
    content[start : start + len(data)] = data
    path.write_bytes(content)


@pytest.mark.parametrize("codec", ["libx264", "libx265"])
def test_damage_costs_only_its_stretch(tmp_path, codec, capfd):
    path = write_recording(tmp_path / "a.mp4", numbered_frames(40), codec=codec, **NO_REORDERING)
    clean = read(path)[1]
    start, size = packet_spans(path)[14]
    overwrite(path, start, b"\xff" * size)
    recording, frames = read(path)
    assert recording.gaps == [(1.4, 2)]
    assert exactly(frames[:14] + frames[-20:]) == exactly(clean[:14] + clean[20:])
    assert exactly(read(path, None, 1.6)[1]) == exactly(frame for frame in frames if frame[0] >= 1.6)
    assert capfd.readouterr().err == ""


def test_a_damaged_start_keeps_the_later_times(tmp_path):
    path = write_recording(tmp_path / "a.mp4", numbered_frames(40))
    start, size = packet_spans(path)[0]
    overwrite(path, start, b"\xff" * size)
    recording, frames = read(path, 1)
    assert numbers(frames) == [(1, 10), (2, 20), (3, 30)]
    assert recording.gaps == [(0, 1)]


@pytest.mark.parametrize(
    ("name", "how"), [("a.mp4", {"muxer": {"movflags": "faststart"}}), ("a.mkv", {}), ("a.avi", {})]
)
def test_a_cut_off_tail_is_a_gap(tmp_path, name, how):
    path = write_recording(tmp_path / name, numbered_frames(40), **how, **NO_REORDERING)
    path.write_bytes(path.read_bytes()[: packet_spans(path)[20][0] + 20])
    recording, frames = read(path)
    assert numbers(frames) == [(number / 10, number) for number in range(20)]
    assert (recording.gaps, recording.end_s) == ([(2, 4)], 2)


@pytest.mark.parametrize("name", ["h264.ts", "fragments.mp4", "plain.264", "dahua.dav"])
def test_a_growing_file_is_taken_up_where_it_ended(clips, tmp_path, name):
    whole, path = (clips / name).read_bytes(), tmp_path / name
    path.write_bytes(whole[: packet_spans(clips / name)[20][0]])
    recording, early = read(path, 2)
    path.write_bytes(whole)
    assert exactly(early + read(path, 2, recording.end_s)[1]) == exactly(read(path, 2)[1])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", ["h264.mp4", "h265.mp4", "h264.mkv", "h264.ts", "mjpeg.avi", "reordered.h264"])
def test_a_mutated_file_reads_the_same_twice_and_quietly(clips, tmp_path, name, seed, capfd):
    content = np.fromfile(clips / name, np.uint8)
    random = np.random.default_rng(seed)
    spans = packet_spans(clips / name)
    content[random.integers(spans[5][0], spans[30][0], 8)] = random.integers(0, 256, 8)
    content.tofile(tmp_path / name)
    frames = read(tmp_path / name)[1]
    assert len(frames) >= 10
    assert (np.diff([offset for offset, _ in frames]) > 0).all()
    assert exactly(read(tmp_path / name)[1]) == exactly(frames)
    assert capfd.readouterr().err == ""


def test_files_without_frames_are_refused_with_the_cause(clips, tmp_path):
    whole = (clips / "h264.mp4").read_bytes()
    start, end = packet_spans(clips / "h264.mp4")[0][0], sum(packet_spans(clips / "h264.mp4")[-1])
    for content, cause in [
        (b"", "the file is empty"),
        (b"hello" * 100, "not a recording"),
        (whole[:2000], "unfinished"),
        (whole[:start] + bytes(end - start) + whole[end:], "none of its frames"),
    ]:
        (tmp_path / "a.mp4").write_bytes(content)
        with pytest.raises(MediaError, match=cause):
            Recording(tmp_path / "a.mp4")
    with pytest.raises(MediaError, match="No such file"):
        Recording(tmp_path / "gone.mp4")


def test_sound_alone_is_refused(tmp_path):
    with av.open(str(tmp_path / "a.mkv"), "w") as container:
        stream = container.add_stream("pcm_s16le", 8000, layout="mono")
        sound = av.AudioFrame.from_ndarray(np.zeros((1, 800), np.int16), format="s16", layout="mono")
        sound.sample_rate = 8000
        container.mux(stream.encode(sound))
    with pytest.raises(MediaError, match="no video"):
        Recording(tmp_path / "a.mkv")


@pytest.mark.parametrize("name", ["list.mp4", "list.m3u8"])
@pytest.mark.parametrize(
    "script",
    [
        "ffconcat version 1.0\nfile other.ts\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nother.ts\n#EXT-X-ENDLIST\n",
    ],
)
def test_a_playlist_does_not_lead_to_another_file(tmp_path, name, script):
    write_recording(tmp_path / "other.ts", numbered_frames(10))
    (tmp_path / name).write_text(script)
    with pytest.raises(MediaError, match="not a recording"):
        Recording(tmp_path / name)


@pytest.mark.parametrize("name", ["é 門 'a' 100%d #1 <script>.mp4", "concat:a|b.mp4", "a matroska file.avi"])
def test_a_name_is_only_a_name(clips, tmp_path, monkeypatch, name):
    (tmp_path / name).write_bytes((clips / "h264.mkv").read_bytes())
    monkeypatch.chdir(tmp_path)
    assert number_in(frame_at((tmp_path / name).relative_to(tmp_path), 1)) == 10


def test_too_many_pixels_are_refused(clips, monkeypatch):
    monkeypatch.setattr(limits, "MEGAPIXELS", 0.001)
    with pytest.raises(MediaError, match="the limit is"):
        Recording(clips / "h264.mp4")


@pytest.mark.parametrize(
    ("tags", "recorded"),
    [
        ({"creation_time": "2024-10-01T10:00:01Z"}, datetime(2024, 10, 1, 10, 0, 1, tzinfo=UTC)),
        (
            {"com.apple.quicktime.creationdate": "2024-10-01T12:00:01+0200"},
            datetime(2024, 10, 1, 12, 0, 1, tzinfo=timezone(timedelta(hours=2))),
        ),
        ({"creation_time": "1970-01-01T00:00:05Z"}, None),
        ({}, None),
    ],
)
def test_the_header_says_when_and_how_long(tmp_path, tags, recorded):
    path = write_recording(tmp_path / "a.mov", numbered_frames(5), tags=tags, muxer={"movflags": "use_metadata_tags"})
    recording = Recording(path)
    assert (recording.recorded, recording.duration_s) == (recorded, 0.5)


def test_a_dahua_file_holds_the_recorders_clock(clips):
    assert Recording(clips / "dahua.dav").recorded == datetime(2024, 10, 1, 10, 0, 1)


def test_metadata_in_another_encoding_does_no_harm(tmp_path):
    path = write_recording(tmp_path / "a.mkv", numbered_frames(5), tags={"title": "entrance"})
    overwrite(path, path.read_bytes().index(b"entrance"), "入口入口".encode("gbk"))
    assert len(read(path)[1]) == 5
