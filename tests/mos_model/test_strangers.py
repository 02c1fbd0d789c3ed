import numpy as np
import pytest

from mos_model.strangers import TAIL_SHARE, StrangerTail

MODEL, SITE = StrangerTail(0.2, 0.05), StrangerTail(0.5, 0.08)


def drawn(tail, shape, seed=0):
    """Scores that follow this tail all the way down."""
    return np.tanh(tail.start + tail.spread * (np.log(TAIL_SHARE) + np.random.default_rng(seed).exponential(1, shape)))


@pytest.mark.parametrize("score", [0.6, 0.7, 0.8])
def test_chance_is_how_often_the_best_stranger_scores_as_high(score):
    best = drawn(SITE, (5000, 200)).max(1)
    assert SITE.chance(np.array(score), 200) == pytest.approx((best >= score).mean(), abs=0.02)


def test_a_site_s_pairs_take_over_from_the_model_as_they_grow():
    assert MODEL.on_site(drawn(SITE, 10)) == MODEL
    few, many = (MODEL.on_site(drawn(SITE, pairs)) for pairs in (60, 50_000))
    assert few.start == pytest.approx(SITE.start, abs=0.1)
    assert few.spread == pytest.approx(MODEL.spread, abs=0.015)
    assert vars(many) == pytest.approx(vars(SITE), rel=0.05)
