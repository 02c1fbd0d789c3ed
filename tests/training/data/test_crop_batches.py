import numpy as np

from tests.training.data.drawing import draw, save
from training.data.crop_batches import BACKGROUND_COVERED, IdentityPool, draw_candidates, vary
from training.data.records import UNKNOWN, Crop, DataSet, Scene
from training.data.scene_batches import ScenePool


def test_a_batch_groups_each_person_and_keeps_data_sets_apart(tmp_path):
    def crops(person, shade, count):
        return count * [Crop(save(tmp_path / f"{shade}.png", np.full((4, 2, 3), shade, np.uint8)), person, 0)]

    pool = IdentityPool([DataSet(tmp_path, crops(1, 10, 2) + crops(2, 20, 1)), DataSet(tmp_path, crops(1, 30, 5))])
    pictures, people = pool.draw(8, 3, np.random.default_rng(0))
    drawn = [(person, picture.max()) for person, picture in zip(people, pictures, strict=True)]
    assert sorted(drawn) == 3 * [(0, 10)] + 3 * [(1, 30)]


def test_candidates_show_a_person_or_the_background_as_asked(tmp_path):
    box = (60, 20, 100, 110)
    scene = Scene(save(tmp_path / "a.png", draw([box], 160, 120)), np.float32([box]), np.array([UNKNOWN]))
    pool, rng = ScenePool([DataSet(tmp_path, scenes=[scene])]), np.random.default_rng(0)
    people, background = ([c.mean() / 255 for c in draw_candidates(pool, 20, person, rng)] for person in (True, False))
    assert len(people) == len(background) == 20
    assert min(people) > 0.7
    assert max(background) < BACKGROUND_COVERED + 0.05


def test_varying_a_crop_is_seeded_and_leaves_the_original_alone():
    crop, bystander = np.random.default_rng(0).integers(256, size=(2, 28, 14, 3), dtype=np.uint8)
    original = crop.copy()
    for seed in range(40):
        first, again = (vary(crop, bystander, (14, 28), np.random.default_rng(seed)) for _ in range(2))
        assert first.shape == crop.shape
        assert np.array_equal(first, again)
        assert not np.array_equal(first, crop)
    assert np.array_equal(crop, original)
