import numpy as np
import pytest
import torch
from scipy.cluster.hierarchy import fcluster, linkage

from tests.training.site.crowd import crops_of, crowd, unit
from training.site import people
from training.site.people import SAME_LOOK, debiased, group_people
from training.site.sample import Sample, Seen


def together(labels):
    return labels[:, None] == labels


@pytest.mark.parametrize(("count", "cameras", "each"), [(30, 2, 1), (30, 2, 4), (40, 5, 2), (25, 1, 6)])
def test_people_are_found_across_cameras_that_differ_more_than_they_do(count, cameras, each, monkeypatch):
    monkeypatch.setattr(people, "ROWS_AT_ONCE", 50)
    vectors, who, where = crowd(count, np.random.default_rng(0), cameras, each)
    crops = crops_of(where)
    assert np.array_equal(together(group_people(debiased(torch.tensor(vectors), crops), crops)), together(who))


def test_without_debiasing_a_camera_is_taken_for_one_person():
    vectors, _, where = crowd(30, np.random.default_rng(0))
    assert len(set(group_people(torch.tensor(vectors), crops_of(where)))) <= 2


@pytest.mark.parametrize("seed", range(3))
def test_one_camera_is_grouped_by_average_linkage(seed):
    vectors = unit(np.random.default_rng(seed).normal(size=(60, 6)))
    wanted = fcluster(linkage(vectors, "average", "cosine"), 1 - SAME_LOOK, "distance")
    assert np.array_equal(together(group_people(torch.tensor(vectors), crops_of([0] * 60))), together(wanted))


def test_a_track_is_one_person_and_twins_in_one_scene_are_two():
    sample, looks = Sample(), torch.eye(3)[[0, 1, 2, 2, 2]]
    sample.add("", {0: Seen([b"", b""], "door")} | {n: Seen([b""], "door") for n in (1, 2, 3)}, [(1, 2)])
    found = group_people(looks, sample.crops())
    assert found[0] == found[1]
    assert found[2] != found[3]
    assert len(set(found)) == 3


def test_a_crowd_of_copies_is_joined_in_a_few_turns(monkeypatch):
    turns, real = [], people._joined
    monkeypatch.setattr(people, "_joined", lambda *given: turns.append(given) or real(*given))
    assert set(group_people(torch.eye(2)[[0] * 200], crops_of([0] * 200))) == {0}
    assert len(turns) <= people.MUTUAL_TURNS + 1
