from pathlib import Path

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from index.media.pictures import encode_jpeg
from tests.properties import quick, seeds
from training.data.crop_batches import IdentityPool
from training.data.records import Crop, DataSet
from training.data.triplet_batches import draw_triplets, jitter

GREY = np.full((8, 4, 3), 128, np.uint8)
POOL = IdentityPool([DataSet(Path(), [Crop(encode_jpeg(GREY, 90), n // 2, 0) for n in range(10)])])


@quick
@given(seeds, st.integers(1, 30))
def test_each_crop_gets_another_of_its_person_and_one_of_someone_else(seed, count):
    batch = draw_triplets(POOL, count, (4, 8), np.random.default_rng(seed))
    assert len(batch.crops) == len(batch.people) == 4 * np.clip(count // 4, 2, 5)
    assert (batch.positives != np.arange(len(batch.people))).all()
    assert (batch.people[batch.positives] == batch.people).all()
    assert (batch.people[batch.negatives] != batch.people).all()


def test_a_crop_moves_by_up_to_ten_pixels_and_nothing_inside_it_is_erased():
    rng, borders = np.random.default_rng(0), set()
    for _ in range(200):
        shown = jitter(GREY, (128, 256), rng).all(2)
        assert shown[10:-10, 10:-10].all()
        borders.add(int(shown.any(1).argmax()))
    assert borders == set(range(11))
