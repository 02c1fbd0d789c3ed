import numpy as np
import pytest

from mos_model.strangers import StrangerTail
from tests.training.site.crowd import crops_of, crowd, unit
from training.site.gate import Outputs, Verdict, compare, hold_out
from training.site.sample import PERIOD_S

TAIL = StrangerTail(0.8, 0.1)


def verdict_on(change, people=30, seed=0, margins=(1, 1)):
    """`change` makes the new vectors from the old and from those of a model that pose does not mislead."""
    (old, who, where), (best, _, _) = (crowd(people, np.random.default_rng(seed), pose=p, bias=0.5) for p in (1, 0.3))
    crops, rng = crops_of(where, moving=[True] * len(who)), np.random.default_rng(seed + 100)
    models = zip((old, unit(change(old, best, rng))), margins, strict=True)
    outputs = (Outputs(vectors, np.full(len(who), margin), TAIL) for vectors, margin in models)
    return compare(*outputs, crops, who >= 0, hold_out(who, crops, rng))[0]


@pytest.mark.parametrize("seed", range(3))
def test_thirty_people_are_enough_to_tell_a_better_model_from_spoiled_ones(seed):
    assert (verdict := verdict_on(lambda old, best, _: old + best, seed=seed)).accepted
    assert Verdict.from_dict(verdict.to_dict()) == verdict
    for spoil in (
        lambda old, _, rng: old,
        lambda old, _, rng: old + 0.1 * rng.normal(size=old.shape),
        lambda old, _, rng: old * (np.arange(old.shape[1]) < 8),
        lambda old, _, rng: rng.permutation(old),
        lambda old, _, rng: np.ones_like(old),
    ):
        assert not verdict_on(spoil, seed=seed).accepted


def test_a_better_model_is_refused_if_it_rejects_moving_people_or_has_too_few_to_be_judged_on():
    verdict = verdict_on(lambda _, best, __: best, margins=(1, -1))
    assert (verdict.reason, verdict.old.moving_rejected, verdict.new.moving_rejected) == ("rejects people", 0, 54)
    assert verdict_on(lambda _, best, __: best, people=8).reason == "too few people"


def test_whole_people_and_whole_periods_are_held_out():
    who = np.arange(40).repeat(2)
    crops = crops_of([0, 1] * 40 + [0] * 10, time=PERIOD_S * np.array([*who // 4, *range(10)], float))
    held = hold_out(np.array([*who, *[-1] * 10]), crops, np.random.default_rng(0))
    assert held[:80].sum() == 24
    assert np.array_equal(held[:80], np.isin(crops.times[:80], crops.times[:80][held[:80]]))
    assert set(crops.times[80:][held[80:]]) <= set(crops.times[:80][held[:80]])


@pytest.mark.parametrize("people", [[0] * 4 + [-1] * 40, [0, 0, 1, 1] + [-1] * 40, list(range(20))])
def test_the_least_of_sites_keeps_people_to_train_on_and_gets_a_verdict(people):
    people, rng = np.array(people), np.random.default_rng(0)
    held = hold_out(people, crops := crops_of([0] * len(people)), rng)
    assert (people[~held] >= 0).sum() >= 2
    outputs = Outputs(unit(rng.normal(size=(len(people), 8))), np.ones(len(people)), TAIL)
    assert compare(outputs, outputs, crops, people >= 0, held)[0].reason == "too few people"
