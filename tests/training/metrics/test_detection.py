import numpy as np
import pytest
from hypothesis import given

from tests.properties import quick, random_boxes, seeds
from tests.slow_maths import area, average_precision, overlap, shared_area
from training.data.records import UNKNOWN, Scene
from training.metrics.detection import detection_scores

LEFT, RIGHT, ELSEWHERE = [0, 0, 10, 20], [50, 0, 60, 20], [200, 0, 210, 20]


def as_boxes(rows):
    return np.array(rows, np.float32).reshape(-1, 4)


def scene_of(people, ignored):
    return Scene(b"", as_boxes(people), np.full(len(people), UNKNOWN), as_boxes(ignored))


@pytest.mark.parametrize(
    ("people", "ignored", "found", "expected"),
    [
        pytest.param([LEFT, RIGHT], [], [RIGHT, LEFT], (1, 1, 1), id="all found"),
        pytest.param([LEFT, RIGHT], [], [ELSEWHERE, LEFT], (0.25, 0.5, 0.5), id="AP is multiplied by recall"),
        pytest.param([LEFT], [], [[0, 0, 10, 18], LEFT], (0.5, 1, 0.5), id="the best fit wins, not the surest"),
        pytest.param([LEFT, [0, 0, 10, 18]], [], [LEFT], (0.5, 0.5, 1), id="one box matches one person"),
        pytest.param([LEFT], [], [[0, 0, 10, 10]], (1, 1, 1), id="IoU of a half"),
        pytest.param([LEFT], [], [[0, 0, 10, 9]], (0, 0, 0), id="IoU under a half"),
        pytest.param([LEFT], [RIGHT], [[50, 0, 60, 39], LEFT], (1, 1, 1), id="ignored by IoU"),
        pytest.param([LEFT], [[53, 0, 99, 99]], [RIGHT, LEFT], (1, 1, 1), id="ignored by lying inside"),
        pytest.param([LEFT], [[55, 0, 99, 99]], [RIGHT, LEFT], (0.5, 1, 0.5), id="only half inside"),
        pytest.param([LEFT], [LEFT], [LEFT], (1, 1, 1), id="a match is never ignored"),
        pytest.param([LEFT], [], [], (0, 0, 0), id="nothing found"),
        pytest.param([], [], [LEFT], (0, 0, 0), id="nobody there"),
    ],
)
def test_boxes_in_falling_confidence(people, ignored, found, expected):
    scores = detection_scores([scene_of(people, ignored)], [as_boxes(found)], [np.linspace(1, 0.5, len(found))])
    assert (scores["AP50"], scores["recall"], scores["precision"]) == expected


def test_no_scenes_score_zero():
    assert detection_scores([], [], []) == {"AP50": 0, "recall": 0, "precision": 0}


def slow_entries(scene, found, confidences):
    for number, box in enumerate(found):
        label = max(scene.boxes, key=lambda label: overlap(box, label), default=None)
        fits = [] if label is None else [overlap(other, label) for other in found]
        true = bool(fits) and fits.index(max(fits)) == number and fits[number] >= 0.5
        if true or not any(overlap(box, r) >= 0.5 or 5 * shared_area(box, r) >= 3 * area(box) for r in scene.ignored):
            yield confidences[number], true


@quick
@given(seeds)
def test_scores_equal_the_protocol_written_out(seed):
    rng = np.random.default_rng(seed)
    scenes = [scene_of(random_boxes(rng, n, 12), random_boxes(rng, rng.integers(2), 12)) for n in (0, 1, 3, 4)]
    boxes = [np.vstack([scene.boxes[1:], random_boxes(rng, 6, 12)]) for scene in scenes]
    confidences = [rng.integers(5, 10, len(found)) / 10 for found in boxes]
    entries = [entry for parts in zip(scenes, boxes, confidences, strict=True) for entry in slow_entries(*parts)]
    matches = sum(true for _, true in entries)
    assert detection_scores(scenes, boxes, confidences) == pytest.approx(
        {"AP50": average_precision(entries) * matches / 8, "recall": matches / 8, "precision": matches / len(entries)}
    )
