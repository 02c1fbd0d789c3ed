import numpy as np

from tests.training.data.search_sets import listed
from training.data.records import UNKNOWN, Scene
from training.data.searches import drawn_test

TALL, TINY = [0, 0, 20, 50], [30, 0, 35, 10]


def scene(person, time=None):
    return Scene(bytes(bytearray(b"the same")), np.float32([TALL, TINY]), np.array([person, 9]), time=time)


def test_a_sequence_is_thinned_and_a_query_skips_the_scenes_near_its_own():
    test = drawn_test([scene(1 if n in (0, 4, 8) else UNKNOWN, n / 4) for n in range(12)])
    assert [one.time for one in test.scenes] == [0, 0.5, 1, 1.5, 2, 2.5]
    assert [query.person for query in test.queries] == [1, 1]
    assert listed(test.protocols[0]) == [([4, 5], [4]), ([0], [0])]


def test_among_pictures_a_query_skips_only_its_own():
    assert listed(drawn_test([scene(1), scene(UNKNOWN), scene(1)]).protocols[0]) == [([1, 2], [2]), ([0, 1], [0])]
