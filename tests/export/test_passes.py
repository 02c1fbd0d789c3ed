import cv2
import numpy as np
import pytest
from hypothesis import given

from export import passes
from mos_model.boxes import iou
from tests.properties import quick, random_boxes, seeds
from tests.slow_maths import overlap

WINDOW = 256


def blobs(pixels):
    """A proposer of white rectangles that, like the real one, knows only those from 16 px to its window."""
    assert pixels.shape[1] % 32 == pixels.shape[2] % 32 == 0
    assert max(pixels.shape) <= passes.TILE + 32
    x, y, w, h = cv2.connectedComponentsWithStats((pixels[0, :, :, 0] > 150).astype(np.uint8))[2][1:, :4].T
    known = (h >= 16) & (h <= WINDOW)
    return [np.where(known, 0.9, 0)[None], np.column_stack([x, y, x + w, y + h])[None].astype(np.float32)]


def scene_with(height, width, people):
    scene = np.zeros((height, width, 3), np.uint8)
    for x1, y1, x2, y2 in people:
        scene[y1:y2, x1:x2] = 255
    return scene


@pytest.mark.parametrize("height", [120, 576, 2160])
@pytest.mark.parametrize("share", [0.05, 0.12, 0.3, 0.45, 0.7, 1.0])
def test_a_person_of_any_share_of_any_scene_is_found_once(height, share):
    person = [10, 0, 10 + round(0.5 * share * height), round(share * height)]
    scene = scene_with(height, height * 4 // 3, [person])
    found, _ = passes.find_people(blobs, scene, passes.default_min_height(*scene.shape[:2]), WINDOW)
    assert len(found) == 1
    assert iou(found, np.array([person], float)) > 0.75


def test_of_doubtful_boxes_only_the_tall_are_kept():
    def doubtful(pixels):
        confidences, found = blobs(pixels)
        return [np.minimum(confidences, (passes.LEAST_CONFIDENCE + passes.LEAST_UNLESS_TALL) / 2), found]

    scene = scene_with(480, 640, [[10, 10, 50, 110], [300, 20, 420, 420]])
    (found,), _ = passes.find_people(doubtful, scene, 24, WINDOW)
    assert found == pytest.approx([300, 20, 420, 420], abs=5)


def test_small_people_are_found_once_across_the_seams_of_tiles():
    people = [[x, y, x + 10, y + 22] for x in range(5, 1900, 97) for y in range(5, 1400, 171)]
    found, _ = passes.find_people(blobs, scene_with(1440, 1920, people), 20, WINDOW)
    assert len(found) == len(people)
    assert iou(found, np.array(people, float)).max(0).min() > 0.7


@pytest.mark.parametrize("shape", [(1, 1), (2, 5000), (5000, 2)])
def test_a_sliver_holds_nobody(shape):
    found, confidences = passes.find_people(blobs, scene_with(*shape, []), passes.default_min_height(*shape), WINDOW)
    assert (found.shape, confidences.shape) == ((0, 4), (0,))


@quick
@given(seeds)
def test_merging_keeps_whom_plain_suppression_keeps(seed):
    rng = np.random.default_rng(seed)
    found, confidences = random_boxes(rng, 30), rng.random(30).astype(np.float32)
    kept = []
    for i in sorted(range(30), key=lambda i: -confidences[i]):
        alone = all(overlap(found[i], found[k]) < passes.SAME_PERSON_IOU for k in kept)
        if alone and confidences[i] >= passes.LEAST_CONFIDENCE:
            kept.append(i)
    merged, best = passes.merge(found, confidences)
    assert best.tolist() == confidences[kept].tolist()
    assert np.diag(iou(merged, found[kept])).min() >= passes.VOTING_IOU
