import tracemalloc

import numpy as np
import pytest
from hypothesis import given

from tests.properties import quick, random_boxes, seeds
from tests.slow_maths import overlap, query_scores
from training.data.records import UNKNOWN, Scene, Search
from training.metrics.search import Sightings, search_scores

LARGE, SMALL, ELSEWHERE = [0, 0, 100, 200], [0, 0, 10, 10], [500, 0, 600, 200]


def search(found, gallery, label=LARGE):
    """Every scene holds the person. `found` lists each scene's (box, similarity) pairs."""
    boxes = [np.array([box for box, _ in pairs], np.float32).reshape(-1, 4) for pairs in found]
    vectors = [np.array([similarity for _, similarity in pairs]).reshape(-1, 1) for pairs in found]
    asked = Search(np.array(gallery), [(scene, np.float32([label])) for scene in gallery])
    return search_scores(Sightings(boxes, vectors), np.ones((1, 1)), [asked])


@pytest.mark.parametrize(
    ("found", "gallery", "expected"),
    [
        pytest.param([[(LARGE, 9)], []], [0, 1], (1 / 2, 1), id="a missed person counts"),
        pytest.param([[(LARGE, 8), (LARGE, 9)], [(LARGE, 7)]], [0, 1], (5 / 6, 1), id="a duplicate is false"),
        pytest.param([[(ELSEWHERE, 9)], [(LARGE, 7)]], [1], (1, 1), id="only the gallery is searched"),
        pytest.param([[(LARGE, 9)]], [0, 0], (1 / 2, 1), id="a repeated scene is present twice"),
        pytest.param([[(LARGE, 9), (ELSEWHERE, 9)]], [0], (1 / 2, 0), id="a tie shares its threshold"),
        pytest.param([[], []], [0, 1], (0, 0), id="nothing found"),
    ],
)
def test_worked_examples(found, gallery, expected):
    scores = search(found, gallery)
    assert (scores["mAP"], scores["top1"], scores["queries"]) == pytest.approx((*expected, 1))


@pytest.mark.parametrize(
    ("label", "box", "true"),
    [(SMALL, [0, 0, 20, 20], 1), (SMALL, [0, 0, 20, 21], 0), (LARGE, [0, 0, 100, 100], 1), (LARGE, [0, 0, 100, 99], 0)],
)
def test_a_small_person_needs_less_overlap(label, box, true):
    assert search([[(box, 1)]], [0], label)["mAP"] == true


def test_a_query_whose_person_is_absent_is_skipped():
    assert search([[(LARGE, 9)]], []) == {"mAP": 0, "top1": 0, "top5": 0, "top10": 0, "queries": 0, "skipped": 1}


def labels_of(scene, person):
    return scene.boxes[(scene.people == person) & (person != UNKNOWN)]


def slow_answer(scenes, boxes, vectors, vector, person, gallery):
    def labels(number):
        return labels_of(scenes[number], person).tolist()

    def fits(box, label):
        w, h = label[2] - label[0], label[3] - label[1]
        return overlap(box, label) >= min(0.5, w * h / ((w + 10) * (h + 10)))

    entries = []
    for number in set(gallery):
        taken = False
        for score, box in sorted(zip(vectors[number] @ vector, boxes[number].tolist(), strict=True), reverse=True):
            true = not taken and any(fits(box, label) for label in labels(number))
            taken |= true
            entries.append((score, true))
    return entries, sum(bool(labels(number)) for number in gallery)


@quick
@given(seeds)
def test_scores_equal_the_protocol_written_out(seed):
    rng = np.random.default_rng(seed)
    scenes = [Scene(b"", random_boxes(rng, n), rng.integers(UNKNOWN, 3, n)) for n in rng.integers(4, size=6)]
    boxes = [np.vstack([scene.boxes[1:], random_boxes(rng, rng.integers(5))]) for scene in scenes]
    vectors = [rng.integers(-3, 4, (len(found), 3)) for found in boxes]
    queries = rng.integers(-3, 4, (5, 3))
    galleries = {person: rng.integers(6, size=rng.integers(1, 6)) for person in range(UNKNOWN, 4)}
    answers = [
        slow_answer(scenes, boxes, vectors, q, *asked) for q, asked in zip(queries, galleries.items(), strict=True)
    ]
    searches = [
        Search(gallery, [(n, labels) for n in gallery if len(labels := labels_of(scenes[n], person))])
        for person, gallery in galleries.items()
    ]
    expected = query_scores([(entries, present) for entries, present in answers if present], len(queries))
    assert search_scores(Sightings(boxes, vectors), queries, searches) == pytest.approx(expected)


def test_only_one_querys_scores_are_held_at_a_time():
    rng, scenes, queries = np.random.default_rng(0), 1000, 200
    sightings = Sightings([np.float32([LARGE] * 5)] * scenes, rng.normal(size=(scenes, 5, 4)))
    searches = (Search(np.arange(scenes), [(n, np.float32([LARGE]))]) for n in range(queries))
    tracemalloc.start()
    scores = search_scores(sightings, rng.normal(size=(queries, 4)), searches)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert scores["queries"] == queries
    assert peak < queries * len(sightings.boxes)  # one byte for each pair
