import numpy as np
import pytest
from hypothesis import given

from mos_model import boxes
from tests.properties import quick, random_boxes, seeds


def pixels_of(box):
    x1, y1, x2, y2 = map(int, box)
    return {(x, y) for x in range(x1, x2) for y in range(y1, y2)}


@quick
@given(seeds)
def test_overlaps_equal_counted_pixels(seed):
    rng = np.random.default_rng(seed)
    a, b = random_boxes(rng, 3), random_boxes(rng, 4)
    pairs = [[(pixels_of(one), pixels_of(other)) for other in b] for one in a]
    assert boxes.areas(a).tolist() == [len(pixels_of(box)) for box in a]
    assert np.allclose(boxes.iou(a, b), [[len(p & q) / len(p | q) for p, q in row] for row in pairs])
    assert np.allclose(boxes.covered(a, b), [[len(p & q) / len(p) for p, q in row] for row in pairs])


@pytest.mark.parametrize("measure", [boxes.iou, boxes.covered])
def test_empty_and_inverted_boxes_overlap_nothing(measure):
    odd = np.array([[5, 5, 5, 5], [9, 9, 1, 1]], np.float32)
    assert measure(odd, odd).tolist() == [[0, 0], [0, 0]]
    assert measure(odd, boxes.no_boxes()).shape == (2, 0)


def test_clipping_holds_x_to_the_width_and_y_to_the_height():
    assert boxes.clip(np.array([[-3.0, -1, 50, 50], [1, 2, 3, 4]]), 20, 10).tolist() == [[0, 0, 20, 10], [1, 2, 3, 4]]


@pytest.mark.parametrize(
    ("box", "expected"),
    [
        ([1.4, 1.6, 4.6, 5.2], np.s_[2:5, 1:5]),
        ([-5, -5, 99, 99], np.s_[:, :]),
        ([3, 3, 3, 3], np.s_[3:4, 3:4]),
        ([20, 20, 30, 30], np.s_[5:, 7:]),
        ([-9, -9, -2, -2], np.s_[:1, :1]),
    ],
)
def test_a_cut_is_the_nearest_pixels_and_never_empty(box, expected):
    picture = np.arange(6 * 8 * 3).reshape(6, 8, 3)
    assert np.array_equal(boxes.cut(picture, np.array(box)), picture[expected])
