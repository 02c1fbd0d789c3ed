import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from index import feedback
from index.crops import unit
from index.feedback import query_vector
from tests.properties import quick, seeds


def unit_rows(rng, count):
    """Somewhat alike, as people's vectors are."""
    rows = rng.normal(0.3, 1, (count, 24))
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


@quick
@given(seeds, st.integers(1, 30), st.integers(0, 30))
def test_it_is_the_ridge_regression_of_the_marks(seed, confirmed, rejected):
    marked = unit_rows(np.random.default_rng(seed), confirmed + rejected)
    targets = [1] * confirmed + [feedback.REJECTED_TARGET] * rejected + [0] * 24
    slow = np.linalg.lstsq(np.vstack([marked, feedback.RIDGE**0.5 * np.eye(24)]), targets)[0]
    np.testing.assert_allclose(query_vector(marked[:confirmed], marked[confirmed:]), unit(slow), atol=1e-6)


def test_one_picture_is_its_own_query():
    one = unit_rows(np.random.default_rng(0), 1)
    np.testing.assert_allclose(query_vector(one, one[:0]), one[0])


def test_a_confirmed_view_raises_its_like_and_a_rejected_one_lowers_its_like():
    front, back, stranger = map(unit, np.array([[1.0, 1, 0, 0], [1, 0, 1, 0], [0, 1, 0, 1]]))
    assert query_vector(np.stack([front, back]), np.zeros((0, 4))) @ back > front @ back + 0.2
    assert query_vector(front[None], stranger[None]) @ stranger < front @ stranger - 0.1
