import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.properties import quick, seeds
from tests.slow_maths import query_scores
from training.data.records import UNKNOWN
from training.metrics.retrieval import QUERIES_AT_ONCE, market_scores, sysu_scores


def random_crops(rng, count):
    """Vectors, people and cameras. Small whole numbers give exact scores and many ties."""
    return rng.integers(-3, 4, (count, 3)), rng.integers(UNKNOWN, 5, count), rng.integers(2, size=count)


@quick
@given(seeds, st.sampled_from([0, 1, 6, QUERIES_AT_ONCE + 3]), st.integers(0, 25))
def test_scores_equal_the_protocol_written_out(seed, queries, crops):
    rng = np.random.default_rng(seed)
    query, gallery = random_crops(rng, queries), random_crops(rng, crops)
    answers = []
    for vector, person, camera in zip(*query, strict=True):
        entries = [
            (int(vector @ other), bool(who == person != UNKNOWN))
            for other, who, where in zip(*gallery, strict=True)
            if (who, where) != (person, camera)
        ]
        if present := sum(true for _, true in entries):
            answers.append((entries, present))
    assert market_scores(query, gallery) == pytest.approx(query_scores(answers, queries))


@quick
@given(seeds)
def test_sysu_equals_its_protocol_written_out(seed):
    rng = np.random.default_rng(seed)
    query = rng.normal(size=(9, 3)), rng.integers(25, size=9), rng.choice([3, 6], 9)
    gallery = rng.normal(size=(70, 3)), rng.integers(25, size=70), rng.choice([1, 2, 4, 5], 70)
    precisions, ranks = [], []
    for vector, person, camera in zip(*query, strict=True):
        ranked = sorted(zip(*gallery, strict=True), key=lambda crop: -vector @ crop[0])
        people = [who for _, who, where in ranked if (camera, where) != (3, 2)]
        if places := [place for place, who in enumerate(people, 1) if who == person]:
            precisions.append(np.mean([found / place for found, place in enumerate(places, 1)]))
            ranks.append(list(dict.fromkeys(people)).index(person) + 1)
    expected = {"mAP": np.mean(precisions), "queries": len(ranks), "skipped": 9 - len(ranks)}
    expected |= {f"top{k}": np.mean(np.array(ranks) <= k) for k in (1, 5, 10, 20)}
    assert sysu_scores(query, gallery) == pytest.approx(expected)


def test_a_match_counts_where_neither_camera_is_known():
    crops = np.ones((1, 1)), np.array([7]), np.array([UNKNOWN])
    assert market_scores(crops, crops)["mAP"] == 1


def test_a_worked_example():
    query = np.ones((2, 1)), np.array([7, 8]), np.array([1, 1])
    gallery = np.array([[5], [4], [3], [2], [1]]), np.array([7, UNKNOWN, 7, 8, 7]), np.array([1, 1, 2, 1, 3])
    expected = {"mAP": (1 / 2 + 2 / 4) / 2, "top1": 0, "top5": 1, "top10": 1, "queries": 1, "skipped": 1}
    assert market_scores(query, gallery) == expected


@pytest.mark.parametrize("value", [1.0, np.nan])
def test_a_collapsed_model_gains_nothing_from_the_gallerys_order(value):
    vectors, people = np.full((20, 1), value), np.arange(20)
    scores = market_scores((vectors[:1], people[:1], np.zeros(1)), (vectors, people, np.ones(20)))
    assert (scores["mAP"], scores["top10"]) == (1 / 20, 0)


def test_no_matrix_of_every_query_against_every_crop_is_held():
    count = 12 * QUERIES_AT_ONCE
    crops = random_crops(np.random.default_rng(0), count)
    tracemalloc.start()
    try:
        market_scores(crops, crops)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < count * count
