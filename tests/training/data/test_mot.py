import av
import numpy as np
import pytest

from mos_model.boxes import cut
from mos_model.errors import MosError
from tests.training.data.drawing import draw, save, write
from training.data.mot import read_mot
from training.data.recognise import read_data
from training.data.records import load

WIDTH, HEIGHT = 128, 96


def walk(frames):
    """The pictures and rows of person 5, who moves 8 pixels a frame."""
    pictures = [draw([(8 * n, 8, 8 * n + 16, 88)], WIDTH, HEIGHT) for n in range(frames)]
    return pictures, "\ufeff" + "".join(f"{n + 1},5,{8 * n + 1},9,16,80,1,1,1\r\n\r\n" for n in range(frames))


def save_sequence(folder, pictures, rows, rate=5):
    for number, picture in enumerate(pictures, 1):
        save(folder / "img1" / f"{number:06}.jpg", picture)
    write(folder / "gt/gt.txt", rows)
    write(folder / "seqinfo.ini", f"\ufeff[Sequence]\r\nframeRate={rate}\r\n")
    return folder


def save_clip(path, pictures, rows, rate):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate, width=WIDTH, height=HEIGHT, pix_fmt="yuv420p")
        for picture in pictures:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        container.mux(stream.encode())
    write(path.with_suffix(".txt"), rows)
    return path


def assert_labels_sit_on_the_person(data):
    for scene in data.scenes:
        assert scene.people.tolist() == [5]
        assert cut(load(scene.source), scene.boxes[0]).min() > 200
    for crop in data.train:
        assert (crop.person, load(crop.source).shape) == (5, (80, 16, 3))
        assert load(crop.source).min() > 200


def test_a_folder_gives_timed_scenes_and_spaced_crops(tmp_path):
    data = read_mot(save_sequence(tmp_path, *walk(5)))
    assert np.diff([scene.time for scene in data.scenes]) == pytest.approx([0.2] * 4)
    assert len(data.train) == 3
    assert_labels_sit_on_the_person(data)


def test_a_clips_sampled_frames_keep_their_own_rows(tmp_path):
    data = read_mot(save_clip(tmp_path / "walk.mp4", *walk(10), rate=20))
    assert [scene.time for scene in data.scenes] == pytest.approx([0, 0.1, 0.2, 0.3, 0.4])
    assert len(data.train) == 2
    assert_labels_sit_on_the_person(data)


@pytest.mark.parametrize(
    ("ending", "people", "ignored", "crops"),
    [
        pytest.param("1,1,1", 1, 0, 1, id="pedestrian"),
        pytest.param("1,1,0.5", 1, 0, 0, id="half hidden"),
        pytest.param("1,1,0.1", 0, 1, 0, id="hidden"),
        pytest.param("0,1,1", 0, 1, 0, id="flagged"),
        pytest.param("0,7,1", 0, 1, 0, id="static person"),
        pytest.param("0,3,1", 0, 0, 0, id="car"),
        pytest.param("1,3,", 0, 0, 0, id="car, with its visibility left empty"),
        pytest.param("1,3,0.1,0", 1, 0, 1, id="MOT15 ends in world coordinates"),
    ],
)
def test_class_flag_and_visibility_decide_what_a_row_is(tmp_path, ending, people, ignored, crops):
    rows = f"1,5,-3,9,20,200,{ending}\n2,6,1,1,9,9,1,1,1"
    data = read_mot(save_sequence(tmp_path, walk(1)[0], rows))
    clipped = [[0, 8, 16, HEIGHT]]
    assert (data.scenes[0].boxes.tolist(), data.scenes[0].ignored.tolist()) == (clipped * people, clipped * ignored)
    assert len(data.train) == crops


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("gt/gt.txt", "1,5,1,9,16,80,1\n2,5,1,9", r"gt\.txt, line 2"),
        ("gt/gt.txt", "\n", r"gt\.txt labels nobody"),
        ("seqinfo.ini", "frameRate=5", r"seqinfo\.ini"),
        ("seqinfo.ini", "[Sequence]\nframeRate=fast", r"seqinfo\.ini"),
        ("seqinfo.ini", "[Sequence]\nframeRate=0", r"seqinfo\.ini"),
        ("img1/000001.jpg", "", r"000001\.jpg"),
    ],
)
def test_a_bad_file_is_named(tmp_path, name, text, message):
    write(save_sequence(tmp_path, *walk(1)) / name, text)
    with pytest.raises(MosError, match=message):
        read_mot(tmp_path)


@pytest.mark.parametrize(
    ("lost", "message"), [([2], "lacks frame 2"), ([1, 2, 3, 4, 5], "none of the frames"), ([2, 4], ""), ([4, 5], "")]
)
def test_an_excerpt_or_every_nth_frame_will_do_but_not_a_hole(tmp_path, caplog, lost, message):
    save_sequence(tmp_path, *walk(5))
    for number in lost:
        (tmp_path / f"img1/{number:06}.jpg").unlink()
    if message:
        with pytest.raises(MosError, match=message):
            read_mot(tmp_path)
    else:
        with caplog.at_level("INFO", "training"):
            assert len(read_mot(tmp_path).scenes) == 3
        assert "lacks 2 of its 5 labelled frames" in caplog.text


def test_an_archive_gives_each_labelled_sequence_once(tmp_path):
    for name in ("02-DPM", "02-FRCNN", "02-SDP", "04-SDP"):
        save_sequence(tmp_path / f"train/MOT17-{name}", *walk(1))
    save(tmp_path / "test/MOT17-01-DPM/img1/000001.jpg")
    assert [data.path.name for data in read_data(tmp_path)] == ["MOT17-02-DPM", "MOT17-04-SDP"]


def test_a_clip_without_rows_says_where_to_put_them(tmp_path):
    with pytest.raises(MosError, match=r"beside it as walk\.txt"):
        read_mot(write(tmp_path / "walk.mp4", ""))


def test_an_unreadable_clip_is_named(tmp_path):
    write(tmp_path / "walk.txt", walk(1)[1])
    with pytest.raises(MosError, match=r"Cannot read .*walk\.mp4"):
        read_mot(write(tmp_path / "walk.mp4", "not a recording"))
