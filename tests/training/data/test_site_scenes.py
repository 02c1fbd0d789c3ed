import numpy as np
import pytest

from index import build_index
from index.erasures import Erasure, stored_erasures
from index.store import Store
from mos_model.errors import MosError
from tests import footage, toy
from tests.training.data.drawing import write
from tests.training.figures import write_crops, write_streets
from training.data.records import load
from training.data.site_scenes import indexed_scenes, lent_scenes


def test_a_recording_lends_two_frames_a_second_thinned_evenly_whatever_its_labels_say(tmp_path):
    footage.write_recording(tmp_path / "clip.mp4", footage.numbered_frames(40), fps=10)
    write(tmp_path / "clip.txt", "not labels")
    scenes, total = lent_scenes(tmp_path / "clip.mp4", 4)
    assert ([footage.number_in(load(scene.source)) for scene in scenes], total) == ([0, 10, 20, 30], 8)
    assert not any(len(scene.boxes) for scene in scenes)


def test_mot17_lends_one_of_each_sequences_three_copies(tmp_path):
    for name in ("02-DPM", "02-FRCNN", "02-SDP", "04-DPM"):
        write_streets(tmp_path / f"train/MOT17-{name}", np.random.default_rng(0), frames=2)
    assert lent_scenes(tmp_path, None).total == 4


def test_footage_lends_the_scenes_with_people_but_none_that_was_erased(tmp_path, toy_model):
    gallery, index = tmp_path / "gallery", tmp_path / "index"
    toy.write_picture(gallery / "empty.png", toy.scene())
    build_index(gallery, index, model=toy_model)
    assert lent_scenes(gallery, None) is None
    with pytest.raises(MosError, match="Nobody was found"):
        indexed_scenes(Store(index), None)
    pair = toy.scene((toy.ANN, toy.box_at(20)), (toy.BOB, toy.box_at(120)))
    toy.write_picture(gallery / "pair.png", pair)
    footage.write_recording(gallery / "clip.mp4", 20 * [pair], fps=10)
    toy.write_picture(gallery / "alone.png", toy.scene((toy.CAT, toy.box_at(20))))
    build_index(gallery, index, model=toy_model, fps=2)
    one_person = stored_erasures([Erasure("forgotten", 0, 0.6, [(0, *toy.box_at(20))])])
    with Store(index).writing() as db:
        db.execute("UPDATE files SET erased = ? WHERE path != 'alone.png'", (one_person,))
    alone, *frames = indexed_scenes(Store(index), None).scenes
    assert alone.source.name == "alone.png"
    assert [type(frame.source) for frame in frames] == 2 * [bytes]


def test_crops_and_other_files_are_refused(tmp_path):
    with pytest.raises(MosError, match="whole scenes"):
        lent_scenes(write_crops(tmp_path / "crops", np.random.default_rng(0), range(1)), None)
    write(tmp_path / "notes.pdf", "text")
    with pytest.raises(MosError, match="not a recording"):
        lent_scenes(tmp_path / "notes.pdf", None)
