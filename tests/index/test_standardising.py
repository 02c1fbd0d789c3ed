import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from index import Query, standardising
from index.standardising import Standard, Tally, sampled
from index.store import VECTOR_TYPE
from mos_model.strangers import StrangerTail
from tests.index.crowds import DIMENSIONS, STRANGERS, Crowd, asked, looks, seen, units
from tests.properties import quick, seeds


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def crowd(tmp_path, toy_model):
    return Crowd(tmp_path / "index", toy_model)


def test_a_person_counts_once_however_often_they_are_seen(rng):
    people = looks(rng, 30)
    tally = Tally.of(seen(rng, people[[0] * 200 + list(range(30))], noise=0.2), STRANGERS)
    assert tally.people == pytest.approx(30)
    assert np.linalg.norm(tally.mean - people.mean(0)) < 0.05


def test_a_damaged_vector_is_left_out(rng):
    vectors = looks(rng, 30)
    tally = Tally.of(np.vstack([vectors, np.full(DIMENSIONS, np.nan), np.zeros(DIMENSIONS)]), STRANGERS)
    np.testing.assert_allclose(tally.mean, vectors.mean(0), atol=1e-6)


@pytest.mark.parametrize("cameras", [1, 5, 50])
def test_five_people_are_left_as_they_are(rng, cameras):
    vectors, cameras = seen(rng, looks(rng, 5).repeat(100, 0)), np.arange(500) * cameras // 500
    standard = Standard.fit(vectors, cameras, STRANGERS)
    np.testing.assert_allclose(standard(vectors, cameras), vectors, atol=1e-6)
    np.testing.assert_allclose(standard.aimed(standard(vectors)), vectors, atol=1e-6)
    assert standard.tail(STRANGERS) == STRANGERS


def test_a_camera_that_saw_one_person_leans_on_the_site(rng):
    guard = seen(rng, looks(rng, 1).repeat(200, 0))
    standard = Standard.fit(np.vstack([looks(rng, 200), guard]), np.arange(400) // 200, STRANGERS)
    np.testing.assert_array_equal(standard(guard, 1), standard(guard))
    assert (standard(guard) * guard).sum(1).min() > 0.95


def test_the_standard_is_as_a_slow_one(rng):
    means, people = 0.3 * looks(rng, 3).astype(float), [10, 26, 106]
    trust = [0, 0.5, 0.9]
    site = 0.9 * sum(n * mean for n, mean in zip(people, means, strict=True)) / sum(people)
    shrunk = [share * mean + (1 - share) * site for share, mean in zip(trust, means, strict=True)]
    moment = sum(t**2 * np.outer(mean, mean) for t, mean in zip(trust, shrunk, strict=True)) / (0.5**2 + 0.9**2)
    strength, same = (0.5**4 + 0.9**4) / (0.5**2 + 0.9**2), np.eye(DIMENSIONS)
    damp = same - strength * moment @ np.linalg.inv(moment + same / DIMENSIONS)
    tallies = [Tally(np.tile(mean, (n, 1)), np.ones(n)) for mean, n in zip(means, people, strict=True)]
    standard, vectors = Standard(dict(enumerate(tallies)), 3, DIMENSIONS), looks(rng, 3)
    np.testing.assert_allclose(standard(vectors, np.arange(3)), units((vectors - shrunk) @ damp), atol=1e-5)
    np.testing.assert_allclose(standard(vectors), units((vectors - site) @ damp), atol=1e-5)


def test_a_query_is_aimed_as_by_a_slow_whitening_in_which_a_guard_counts_once(rng, monkeypatch):
    monkeypatch.setattr(standardising, "MOST_DIRECTIONS", DIMENSIONS)
    people, queries = looks(rng, 66), looks(rng, 3)
    standard = Standard.fit(people[[0] * 100 + list(range(66))], np.zeros(166, int), STRANGERS)
    variance, trust = np.mean([np.outer(row, row) for row in standard(people, 0)], 0), 0.5
    whitening = np.linalg.inv(np.eye(DIMENSIONS) + trust * variance / standardising.HALVED_AT)
    np.testing.assert_allclose(standard.aimed(queries), units(queries @ whitening), atol=1e-5)


def test_a_gallery_of_one_camera_gains_for_queries_of_another_and_keeps_its_strengths(rng):
    """As in real vectors, a few directions hold much of the variance, a camera's too."""
    spreads = np.arange(2, DIMENSIONS + 2) ** -0.5
    people, *poses, cameras = (units(spreads * rng.normal(size=(1000, DIMENSIONS))) for _ in range(4))
    gallery, queries = (units(people + 0.9 * poses[n] + 0.4 * cameras[n]) for n in (0, 1))
    standard = Standard.fit(gallery, np.zeros(1000, int), STRANGERS)
    raw, unaimed = queries @ gallery.T, standard(queries) @ standard(gallery, 0).T
    aimed, others = standard.aimed(standard(queries)) @ standard(gallery, 0).T, ~np.eye(1000, dtype=bool)
    firsts = [np.mean(scores.argmax(1) == np.arange(1000)) for scores in (raw, unaimed, aimed)]
    assert firsts[2] > max(firsts[:2]) + 0.02
    tail = standard.tail(StrangerTail.fit(unaimed[others]))
    assert tail.start == pytest.approx(StrangerTail.fit(aimed[others]).start, rel=0.1)


@quick
@given(seeds, st.integers(0, 2000), st.integers(1, 5))
def test_the_sample_of_samples_is_the_lowest_lots_of_each_camera(seed, count, parts):
    ids, cameras = np.arange(1, count + 1), np.random.default_rng(seed).choice(3, count, p=[0.9, 0.09, 0.01])
    by_lot = sorted(range(count), key=lambda row: int(ids[row]) * int(standardising.SCATTER) % 2**32)
    expected = [row for camera in range(3) for row in [r for r in by_lot if cameras[r] == camera][:256]]
    rows = np.concatenate([own[sampled(ids[own], cameras[own])] for own in np.array_split(np.arange(count), parts)])
    assert rows[sampled(ids[rows], cameras[rows])].tolist() == expected


def test_a_person_is_found_in_another_camera_and_strangers_are_not_strong(crowd, rng):
    """Without the statistics, strangers in the query's own camera come first."""
    people, (door, hall) = looks(rng, 200), 0.5 * looks(rng, 2)
    at_door, in_hall = seen(rng, people[100:], door, 1.2), seen(rng, people[:100], hall, 1.2)
    crowd.add("door", at_door)
    true, index = crowd.add("hall", in_hall), crowd.open()
    queries = seen(rng, people[:100], door, 1.2)
    raw = (queries @ np.vstack([in_hall, at_door]).T).argmax(1) == np.arange(100)
    firsts = [index.search(asked(query), 1)[0].appearance for query in queries]
    assert np.mean(np.equal(firsts, true)) > raw.mean() + 0.05
    absent = seen(rng, looks(rng, 100), door, 1.2)
    assert np.mean(STRANGERS.chance((absent @ at_door.T).max(1), 200) <= 0.1) > 0.25
    assert np.mean([index.search(asked(query), 1)[0].strength == "strong" for query in absent]) <= 0.1


def test_an_open_index_follows_the_statistics_and_a_hit_keeps_its_camera(crowd, rng):
    offsets, index, vectors = 0.4 * looks(rng, 2), crowd.open(), np.zeros((0, DIMENSIONS), np.float32)
    query, cameras = looks(rng, 1), np.zeros(0, int)
    for camera, count in ((0, 5), (0, 300), (1, 40), (0, 1)):
        crowd.add(f"camera{camera}", new := seen(rng, looks(rng, count), offsets[camera]))
        vectors, cameras = np.vstack([vectors, new.astype(VECTOR_TYPE)]), np.append(cameras, [camera] * count)
        standard = Standard.fit(vectors, cameras, STRANGERS)
        gallery = standard(vectors, cameras)
        for asking, wanted in ((asked(query[0]), standard(query)[0]), (Query(confirmed=(2,)), gallery[1])):
            hits, expected = index.search(asking, 5), np.sort(gallery @ standard.aimed(wanted[None])[0])[::-1][:5]
            np.testing.assert_allclose([hit.score for hit in hits], expected, atol=1e-5)
            chances = standard.tail(STRANGERS).chance(expected, len(gallery))
            np.testing.assert_allclose([hit.chance for hit in hits], chances, atol=1e-3)


def test_a_confirmed_hit_has_one_score_in_a_search_and_on_its_own(rng, crowd):
    people = units(looks(rng, 80) + rng.normal(size=(80, 1)) * looks(rng, 1))
    first = crowd.add("door", seen(rng, people))[0]
    index, query = crowd.open(), asked(people[0], confirmed=(first,))
    (searched,) = (hit for hit in index.search(query) if hit.confirmed)
    assert index.confirmed(query)[0].score == pytest.approx(searched.score, abs=1e-4)
