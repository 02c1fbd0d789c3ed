import numpy as np
import pytest

from export.bundle import Bundle
from index.repeats import LONGEST_WAIT_S, SMALL_CHANGE_WAITS_S, Repeats
from tests import toy
from tests.toy import ANN, BOB, Walk

HEIGHT, WIDTH, SMALLEST = 480, 320, 24


def background(seed):
    return (
        np.random.default_rng(seed)
        .integers(60, 180, (HEIGHT // 16, WIDTH // 16, 3), np.uint8)
        .repeat(16, 0)
        .repeat(16, 1)
    )


def looked_at(scenes, fps=2, min_height=None):
    repeats = Repeats(min_height)
    return [number for number, scene in enumerate(scenes) if not repeats.is_repeat(scene, number / fps)]


def test_a_sensors_noise_is_no_change():
    rng = np.random.default_rng(0)
    scenes = [(background(0) + rng.normal(0, 2, (HEIGHT, WIDTH, 3))).round().astype(np.uint8) for _ in range(8)]
    assert looked_at(scenes) == [0]


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("min_height", [None, 8])
def test_the_smallest_person_is_looked_at_as_they_appear_and_as_they_leave(seed, min_height):
    rng, empty, height = np.random.default_rng(seed), background(seed), min_height or SMALLEST
    top, left = rng.integers([HEIGHT - height, WIDTH - height])
    faint = empty.copy()
    faint[top : top + height, left : left + height // 3, seed % 3] += 20
    assert looked_at([empty, empty, faint, faint, empty], min_height=min_height) == [0, 2, 4]


def test_a_change_too_slow_to_show_between_two_scenes_adds_up():
    scenes = [background(0) for _ in range(20)]
    for level, scene in enumerate(scenes):
        scene[100:160, 100:120] += level
    assert looked_at(scenes) == [0, 6, 12, 18]


def test_a_clock_in_the_picture_waits():
    scenes = [background(0) for _ in range(12)]
    for number, scene in enumerate(scenes):
        scene[8:16, 8:80] = 20 * number
    assert looked_at(scenes) == list(range(0, 12, int(2 * SMALL_CHANGE_WAITS_S)))


def test_an_unchanging_scene_is_still_looked_at_now_and_then():
    assert looked_at([background(0)] * 25, fps=1) == list(range(0, 25, int(LONGEST_WAIT_S)))


def test_a_scene_of_another_size_is_looked_at():
    assert looked_at([np.zeros((height, height, 3), np.uint8) for height in (240, 240, 480)]) == [0, 2]


def test_someone_who_stands_still_is_sighted_in_every_scene_from_one_look(new_site, monkeypatch):
    walks = [Walk(ANN, 0, 6, 20, 20), Walk(BOB, 4, 6, 200, 200)]
    toy.write_walks(new_site.gallery / "a.mp4", walks, 6, options={"crf": "0"})
    looks, find = [], Bundle.find_people
    monkeypatch.setattr(Bundle, "find_people", lambda *arguments: looks.append(1) or find(*arguments))
    done = new_site.build(fps=2)
    assert (done.scenes, done.sightings, done.appearances, len(looks)) == (12, 16, 2, 2)
    ann, bob = new_site.open().search(toy.crop(ANN))
    assert (ann.start_s, ann.end_s, bob.start_s) == pytest.approx((0, 5.5, 4))
