from pathlib import Path

import numpy as np
import pytest

from mos_model.boxes import no_boxes, sizes
from tests.training.data.drawing import draw, save
from training.data import augment
from training.data.records import UNKNOWN, DataSet, Scene
from training.data.scene_batches import EMPTY_SCENE_WEIGHT, SMALLEST_PERSON, ScenePool, draw_window

SIDE = 128
PEOPLE, IGNORED = [(10, 20, 40, 100), (120, 60, 140, 115)], [(70, 5, 100, 45)]


def mask_of(boxes, margin):
    mask = np.zeros((SIDE, SIDE), bool)
    for x1, y1, x2, y2 in (boxes + margin * np.array([-1, -1, 1, 1])).round().clip(0).astype(int):
        mask[y1:y2, x1:x2] = True
    return mask


def test_boxes_sit_on_the_drawn_people_in_every_kind_of_window(tmp_path, monkeypatch):
    monkeypatch.setattr(augment, "recolour", lambda picture, *_, **__: picture)
    monkeypatch.setattr(augment, "refilm", lambda picture, _: picture)
    picture = draw(PEOPLE + IGNORED, 160, 120)
    picture[:, 60:110, 1] = 0  # only people are green
    picture[..., 2] = 0  # only padding is blue
    scene = Scene(save(tmp_path / "a.png", picture), np.float32(PEOPLE), np.full(2, UNKNOWN), np.float32(IGNORED))
    pool, counted = ScenePool([DataSet(tmp_path, scenes=[scene])]), []
    for seed in range(60):
        window = draw_window(pool, SIDE, np.random.default_rng(seed))
        red, green, _ = np.moveaxis(window.pixels > 150, 2, 0)
        assert green[mask_of(window.people, -2)].all(), seed
        assert not red[~mask_of(np.vstack([window.people, window.ignored]), 2)].any(), seed
        assert (sizes(window.people).max(1) >= SMALLEST_PERSON).all(), seed
        counted.append(len(window.people))
    assert np.median(counted) >= 1
    assert max(counted) > len(PEOPLE)


@pytest.mark.parametrize("size", [(1, 1), (300, 7), (7, 300)])
def test_an_empty_scene_of_any_shape_gives_an_empty_window(tmp_path, size):
    scene = Scene(save(tmp_path / "a.png", draw((), *size)), no_boxes(), np.zeros(0, int))
    for seed in range(8):
        window = draw_window(ScenePool([DataSet(tmp_path, scenes=[scene])]), SIDE, np.random.default_rng(seed))
        assert (window.pixels.shape, len(window.people), len(window.ignored)) == ((SIDE, SIDE, 3), 0, 0)


def test_scenes_with_more_people_are_drawn_more_often():
    scenes = [Scene(b"", np.zeros((count, 4)), np.full(count, UNKNOWN)) for count in (0, 1, 4)]
    pool, rng = ScenePool([DataSet(Path(), scenes=scenes)]), np.random.default_rng(0)
    shares = np.bincount([len(pool.draw(rng).boxes) for _ in range(2000)])[[0, 1, 4]] / 2000
    assert shares == pytest.approx(np.array([EMPTY_SCENE_WEIGHT, 1, 2]) / (3 + EMPTY_SCENE_WEIGHT), abs=0.03)
