import sys

import pytest

from mos_model.errors import MosError
from training.drawing import draw_batches

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="loaders are forked")


class Dice:
    def draw(self, rng):
        return int(rng.integers(2**40))


class Unreadable:
    def draw(self, rng):
        raise MosError("Cannot read a.jpg.")


def test_batches_depend_on_the_step_and_not_on_who_draws_them():
    alone = list(draw_batches([Dice(), Dice()], range(6), 0, loaders=0))
    assert list(draw_batches([Dice(), Dice()], range(2, 6), 0, loaders=1)) == alone[2:]
    assert len({number for batches in alone for number in batches}) == 12


def test_a_loader_s_error_stays_one_line():
    with pytest.raises(MosError, match=r"^Cannot read a\.jpg\.$"):
        next(draw_batches([Unreadable()], range(3), 0, loaders=1))
