"""`watch_until`, on a clock that moves only with the build's reports, so that no test waits or races."""

import threading
from types import SimpleNamespace

import pytest

from index import builder
from tests import toy
from tests.footage import packet_spans
from tests.toy import ANN, BOB, EVE, Walk

TICK_S = 1.0
MOST_REPORTS = 400


@pytest.fixture
def watch(monkeypatch):
    """Runs a story: a generator that yields conditions on the progress, and goes on when each is met."""

    def run(site, story):
        reports, stop, steps = [], threading.Event(), story()
        monkeypatch.setattr(builder, "time", SimpleNamespace(monotonic=lambda: len(reports) * TICK_S))
        monkeypatch.setattr(stop, "wait", lambda _: None)
        awaited = next(steps)

        def report(progress):
            nonlocal awaited
            reports.append(None)
            assert len(reports) < MOST_REPORTS, f"the story is stuck at line {steps.gi_frame.f_lineno}"
            if awaited and awaited(progress) and not (awaited := next(steps, None)):
                stop.set()

        return site.build(on_progress=report, watch_until=stop)

    return run


def begun(_):
    return True


def people(index):
    return [person for person in (ANN, BOB, EVE) if any(hit.score > 0.9 for hit in index.search(toy.crop(person)))]


def test_a_file_that_lands_interrupts_older_footage_and_is_searchable_at_once(new_site, watch):
    toy.write_walks(new_site.gallery / "a/2024-10-01_09-00-00.mp4", [Walk(ANN, 0, 5, 10, 250)], 5)

    def story():
        yield lambda progress: progress.scenes == 1
        index = new_site.open()
        assert (people(index), index.status().waiting) == ([], 1)
        toy.write_picture(new_site.gallery / "a/2024-10-01_10-00-00.jpg", toy.scene((BOB, toy.box_at(50))))
        yield lambda progress: progress.indexed == 1
        assert people(index) == [BOB]
        yield lambda progress: progress.indexed == 2
        assert people(index) == [ANN, BOB]

    done = watch(new_site, story)
    assert (done.scenes, done.waiting) == (16, 0)


def test_a_file_that_changes_while_it_is_indexed_is_taken_again(new_site, watch, tmp_path):
    toy.write_walks(new_site.gallery / "a.mp4", [Walk(ANN, 0, 4, 10, 250)], 4)
    later = toy.write_walks(tmp_path / "a.mp4", [Walk(EVE, 0, 1, 10, 60)], 1)

    def story():
        yield lambda progress: progress.scenes == 1
        later.replace(new_site.gallery / "a.mp4")
        yield lambda progress: progress.indexed == 2

    watch(new_site, story)
    assert people(new_site.open()) == [EVE]


def test_a_growing_file_waits_until_it_rests_or_has_grown_for_long(new_site, watch, tmp_path, monkeypatch):
    monkeypatch.setattr(builder, "GROWING_S", 12)
    source = toy.write_walks(tmp_path / "a.ts", [Walk(ANN, 0, 8, 10, 250)], 8, options={"bf": "0"})
    ends, whole = [start for start, _ in packet_spans(source)[3:]], source.read_bytes()
    written_when_taken = []

    def grow(progress):
        written_when_taken.extend([len(ends)] * (progress.scenes > 0))
        (new_site.gallery / "a.ts").write_bytes(whole[: ends.pop(0)] if ends else whole)
        return progress.scenes > 0

    def story():
        yield begun
        at_first = len(ends)
        yield grow
        assert 0 < written_when_taken[0] < at_first - 12
        (new_site.gallery / "a.ts").write_bytes(whole)
        index = new_site.open()
        yield lambda _: index.status().sightings == 24

    watch(new_site, story)
    assert new_site.open().status().appearances == 1


def test_a_file_that_is_renamed_before_its_turn_leaves_no_trace(new_site, watch):
    toy.write_walks(new_site.gallery / "2024-10-01_10-00-00.mp4", [Walk(ANN, 0, 3, 10, 250)], 3)
    old = toy.write_picture(new_site.gallery / "2024-10-01_09-00-00.jpg", toy.scene((BOB, toy.box_at(50))))

    def story():
        yield lambda progress: progress.scenes == 1
        old.rename(old.with_name("b.jpg"))
        yield lambda progress: progress.problems
        yield lambda progress: progress.indexed == 2 and not progress.problems

    assert watch(new_site, story).missing == 0
    status = new_site.open().status()
    assert (status.files, status.appearances, status.problems) == (2, 2, ())


def test_watching_outlasts_a_drive_that_goes_away(own_site, watch, tmp_path):
    def story():
        yield begun
        own_site.gallery.rename(tmp_path / "away")
        yield lambda progress: progress.problems == {builder.WHOLE_GALLERY: builder.GALLERY_GONE}
        toy.write_picture(tmp_path / "away/new.jpg", toy.scene((EVE, toy.box_at(50))))
        (tmp_path / "away").rename(own_site.gallery)
        yield lambda progress: progress.indexed == 1

    assert watch(own_site, story).problems == {}
    assert people(own_site.open()) == [ANN, BOB, EVE]


def test_a_file_that_is_held_back_is_waiting_until_it_goes(new_site, watch):
    path = new_site.gallery / "a.ts"

    def grow(progress):
        with path.open("ab") as file:
            file.write(b"more")
        return progress.waiting == 1 and not progress.busy

    def story():
        yield grow
        path.unlink()
        yield lambda progress: progress.waiting == 0

    assert watch(new_site, story).work == 0
