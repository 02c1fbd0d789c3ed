import numpy as np
import pytest
from hypothesis import given

from index.linking import Linker
from index.sightings import Sightings, doubles
from tests import toy
from tests.properties import quick, random_boxes, seeds
from tests.toy import ANN, BOB, Walk, box_at

FPS = 3
LOOKS = np.eye(8, dtype=np.float32)


def sightings(offset_s, people, size=(toy.WIDTH, toy.HEIGHT)):
    """`people` are (look, box). A crop is its look's number."""
    looks, found = [look for look, _ in people], np.array([box for _, box in people], np.float32).reshape(-1, 4)
    ones = np.ones(len(people))
    return Sightings(offset_s, *size, found, 0.9 * ones, [bytes([look]) for look in looks], LOOKS[looks], ones)


def link(walks, seconds):
    """A walk's person is a number in `LOOKS`."""
    linker = Linker(1 / FPS)
    for at in (number / FPS for number in range(seconds * FPS)):
        linker.add(sightings(at, [(walk.person, walk.box(at)) for walk in walks if walk.start_s <= at < walk.end_s]))
    return linker


@pytest.mark.parametrize(
    ("walks", "expected"),
    [
        pytest.param([Walk(0, 0, 6, 0, 280)], [(0, 18)], id="a walk"),
        pytest.param([Walk(0, 0, 2, 0, 80), Walk(0, 3, 5, 120, 200)], [(0, 12)], id="behind a pillar"),
        pytest.param([Walk(0, 0, 2, 0, 80), Walk(0, 38, 40, 80, 0)], [(0, 6), (0, 6)], id="back much later"),
        pytest.param([Walk(0, 0, 6, 0, 280), Walk(1, 0, 6, 280, 0)], [(0, 18), (1, 18)], id="crossing"),
        pytest.param([Walk(0, 0, 2, 0, 80), Walk(1, 2, 5, 80, 200)], [(0, 6), (1, 9)], id="another takes over"),
        pytest.param(
            [Walk(0, 0, 3, 0, 100), Walk(0, 3, 6, 100, 0), Walk(1, 0, 3, 220, 120), Walk(1, 3, 6, 120, 220)],
            [(0, 18), (1, 18)],
            id="meeting and turning back",
        ),
        pytest.param([Walk(0, 0, 4, 0, 60), Walk(0, 0, 4, 280, 220)], [(0, 12), (0, 12)], id="two in one uniform"),
    ],
)
def test_each_pass_of_a_person_is_one_track(walks, expected):
    tracks = link(walks, 40).tracks
    assert [(track.shots()[0].crop[0], len(track.offsets)) for track in tracks] == expected
    for track in tracks:
        assert len({shot.crop for shot in track.shots()}) == 1
        assert np.abs(np.diff(np.array(track.boxes)[:, 0]) / np.diff(track.offsets)).max() < 50


def test_a_track_ends_where_the_frame_changes_size():
    linker = Linker(1 / FPS)
    for number, size in enumerate([(320, 180), (320, 180), (640, 360)]):
        linker.add(sightings(number / FPS, [(0, box_at(100))], size))
    assert [(track.width, len(track.offsets)) for track in linker.tracks] == [(320, 2), (640, 1)]


def test_only_people_seen_apart_in_one_scene_are_strangers():
    walks = [Walk(0, 0, 2, 0, 0), Walk(1, 0, 2, 10, 10), Walk(2, 1, 3, 200, 200), Walk(3, 4, 5, 100, 100)]
    assert link(walks, 5).strangers == {(0, 2), (1, 2)}


def test_the_crops_kept_are_clear_of_the_edge_and_of_other_people():
    linker = link([Walk(0, 0, 8, -20, 280), Walk(1, 0, 8, 140, 140, top=70)], 8)
    shots = linker.tracks[0].shots()
    assert len(shots) == 3
    assert all(shot.box[0] > 0 and abs(shot.box[0] - 140) > 16 for shot in shots)
    assert [track.still() for track in linker.tracks] == [False, True]


@quick
@given(seeds)
def test_every_sure_sighting_joins_one_track_and_no_track_is_in_two_places(seed):
    rng, linker, given_boxes = np.random.default_rng(seed), Linker(1 / FPS), []
    for number in range(12):
        found = random_boxes(rng, rng.integers(0, 5), 160)
        linker.add(sightings(number / FPS, [(rng.integers(3), box) for box in found]))
        given_boxes += [(number / FPS, *box) for box in found]
    linked = [(at, *box) for track in linker.tracks for at, box in zip(track.offsets, track.boxes, strict=True)]
    assert sorted(linked) == sorted(given_boxes)
    assert all((np.diff(track.offsets) > 0).all() for track in linker.tracks)
    assert all(a < b for a, b in linker.strangers)


def test_people_who_cross_in_a_recording_stay_themselves(new_site):
    walks = [Walk(ANN, 0, 6, 10, 270), Walk(BOB, 0, 6, 270, 10)]
    toy.write_walks(new_site.gallery / "a.mp4", walks, 6)
    assert new_site.build().appearances == 2
    index = new_site.open()
    for walk in walks:
        hit = index.search(toy.crop(walk.person))[0]
        assert (hit.score, hit.start_s, hit.end_s) == pytest.approx((1, 0, 17 / 3), abs=0.01)
        assert all(abs(seen.box[0] - walk.box(seen.offset_s)[0]) < 25 for seen in index.sightings(hit.appearance))


def test_only_a_doubtful_box_on_a_surer_one_of_its_size_is_a_double():
    adult, beside, child, apart = box_at(100), box_at(114), box_at(108, 100, 40), box_at(200)
    found = np.array([adult, beside, beside, child, apart], np.float32)
    assert doubles(found, np.array([0.8, 0.6, 0.3, 0.3, 0.3])).tolist() == [False, False, True, False, False]


def test_a_double_does_not_take_its_other_neighbour_with_it():
    found = np.array([box_at(100), box_at(114), box_at(128)], np.float32)
    assert doubles(found, np.array([0.9, 0.44, 0.4])).tolist() == [False, True, False]
