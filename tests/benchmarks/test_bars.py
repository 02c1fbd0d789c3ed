"""Quick, seeded runs of the benchmarks of faults and size. Their times are not judged here."""

import sys
from argparse import Namespace

import pytest

from benchmarks import cameras, kills, mutations, scale, search, sequences, users
from export.bundle import Bundle
from tests import toy

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the benchmarks read /proc")


def test_killed_builds_end_as_an_unbroken_one(tmp_path):
    figures = kills.measure(tmp_path, kills=2, seed=0)
    assert figures["failures"] == []
    assert figures["resumed_part_way"] > 0


@pytest.mark.filterwarnings("ignore:::PIL.*")  # pytest drops the filter that the loader sets
def test_mutated_files_are_read_or_refused(tmp_path):
    figures = mutations.measure(tmp_path, mutations=50, seed=1)
    assert figures["failures"] == []
    assert min(figures["media_read"], figures["media_reported"], figures["texts"]) > 0


def test_random_operations_agree_with_a_simple_model(tmp_path):
    figures = sequences.measure(tmp_path, sequences=1, length=50, seed=0)
    assert figures["failures"] == []
    assert figures.keys() >= set(sequences.OPERATIONS)


@pytest.mark.parametrize(("what", "size", "scenes"), [("gallery", 16, 16), ("recording", 10, 30)])
def test_ten_times_the_footage_takes_the_same_memory(tmp_path, what, size, scenes):
    figures = scale.MEASURES[what][0](tmp_path, size)
    assert figures["scenes"] == [scenes, 10 * scenes]
    assert figures["memory_ratio"] <= scale.MOST_MEMORY


def test_a_second_build_writes_nothing_of_unchanged_files(tmp_path):
    figures = scale.unchanged(tmp_path, 50)
    assert (figures["files"], figures["second_build_commits"]) == (50, 1)


def test_a_perturbed_index_is_searched_as_by_scoring_every_row(toy_site, tmp_path, monkeypatch):
    monkeypatch.setattr(search, "time_process", lambda *_: (0, 0))
    monkeypatch.setattr("index.segments.IDS", 512)
    monkeypatch.setattr("index.segments.MOST_EXACT", 1000)
    figures = search.measure(Namespace(index=toy_site.index, work=None, size=4000, noise=0.75, queries=2), tmp_path)
    assert [each["recall"] for each in figures.values() if isinstance(each, dict)] == [1, 1, 1]


def test_a_crop_set_is_scored_with_and_without_the_statistics(toy_model, tmp_path):
    for folder, camera in (("query", 1), ("bounding_box_test", 2), ("bounding_box_train", 3)):
        for number, person in enumerate((toy.ANN, toy.BOB, toy.CAT), 1):
            toy.write_picture(tmp_path / folder / f"000{number}_c{camera}s1_000001_00.jpg", toy.crop(person))
    figures = cameras.measure(Bundle.open(toy_model), tmp_path)
    assert list(figures.values()) == [100, 0, 100, 0]


def test_eight_users_see_only_their_own_results_during_a_build(tmp_path):
    figures = users.measure(tmp_path, seconds=0)
    assert figures["failures"] == []
    assert figures["searches"] >= 16
    assert figures["files_indexed_meanwhile"] > 0
