import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mos_model.resizing import resize
from tests.properties import quick

sides = st.integers(1, 90)


@pytest.mark.parametrize("factor", [1, 2, 4, 8])
def test_shrinking_by_a_power_of_two_averages_each_square(factor):
    picture = np.random.default_rng(0).integers(256, size=(6 * factor, 4 * factor, 3), dtype=np.uint8)
    means = picture.reshape(6, factor, 4, factor, 3).mean((1, 3))
    assert np.abs(resize(picture, 4, 6) - means).max() <= 1.5


def test_fine_stripes_shrink_to_grey():
    stripes = np.zeros((70, 70, 3), np.uint8)
    stripes[:, ::2] = 200
    assert np.abs(resize(stripes, 10, 10) - 100.0).max() <= 1


@quick
@given(sides, sides, sides, sides)
def test_any_size_keeps_a_flat_colour(rows, columns, width, height):
    colour = np.array([10, 130, 250], np.uint8)
    resized = resize(np.tile(colour, (rows, columns, 1)), width, height)
    assert resized.shape == (height, width, 3)
    assert np.abs(resized.astype(int) - colour).max() <= 1
