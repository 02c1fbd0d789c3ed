import queue

import pytest

from app import watcher
from index import MosError, Progress, builder
from tests import toy

PATIENCE_S = 120


def watch(monkeypatch, tmp_path, reports, error=None):
    """How indexing stands after a build has made these reports."""

    def build(*_, on_progress, **__):
        for progress in reports:
            on_progress(progress)
        if error:
            raise error

    monkeypatch.setattr(watcher, "build_index", build)
    with watcher.Watcher(tmp_path, tmp_path) as watching:
        pass
    return watching.indexing


def test_progress_counts_only_the_work_since_the_last_idle_time(monkeypatch, tmp_path):
    reports = [
        Progress(work=100, work_done=100, seconds=500),
        Progress(work=140, work_done=110, waiting=2, seconds=505),
    ]
    assert watch(monkeypatch, tmp_path, reports) == watcher.Indexing(waiting=2, share=0.25, seconds_left=15)


def test_a_failure_before_the_index_opens_is_raised(monkeypatch, tmp_path):
    with pytest.raises(MosError, match="another gallery"):
        watch(monkeypatch, tmp_path, [], MosError("It belongs to another gallery."))


def test_a_later_failure_is_reported_and_not_raised(monkeypatch, tmp_path, capsys):
    indexing = watch(monkeypatch, tmp_path, [Progress()], MosError("The disk is full."))
    assert (indexing.stopped, indexing.problem) == (True, "The disk is full.")
    assert capsys.readouterr().err.count("The disk is full.") == 1


@pytest.mark.parametrize("mount_point_stays", [False, True])
def test_a_drive_that_goes_away_is_a_problem_until_it_is_back(new_site, tmp_path, monkeypatch, mount_point_stays):
    monkeypatch.setattr(builder, "POLL_S", 0.05)
    toy.write_picture(new_site.gallery / "a.jpg", toy.scene())
    new_site.build()
    problems = queue.SimpleQueue()

    class Telling(watcher.Watcher):
        def _note(self, progress):
            before = self.indexing.problem
            super()._note(progress)
            if self.indexing.problem != before:
                problems.put(self.indexing.problem)

    with Telling(new_site.gallery, new_site.index, device="cpu"):
        (new_site.gallery / "a.jpg" if mount_point_stays else new_site.gallery).rename(tmp_path / "away")
        assert problems.get(timeout=PATIENCE_S).startswith("Cannot read the gallery: it is gone or empty")
        (tmp_path / "away").rename(new_site.gallery / "a.jpg" if mount_point_stays else new_site.gallery)
        assert problems.get(timeout=PATIENCE_S) is None
