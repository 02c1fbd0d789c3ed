import json
import math
from datetime import UTC

import pytest
from hypothesis import given
from hypothesis import strategies as st

from index import Filters
from index.coverage import Files
from index.gaps import Gap, damage
from index.printing import camera_lines, coverage_line
from index.scope import Scope
from index.site import Site
from tests import toy
from tests.properties import quick

STEP_S = 10
"""Longer than any hole that coverage closes."""


def file(start, length=0, **more):
    """A row of an indexed recording."""
    timing = {"clock": start, "clock_local": 0, "clock_source": "name", "searched_s": length, "duration_s": length}
    state = {"complete": 1, "waiting": 0, "missing": 0, "problem": None, "gaps": "[]", "sha256": "0"}
    return (
        {"path": "a", "camera": "a", "recording": 1, "min_height": 20, "first_seen": 0, "erased": "[]"}
        | timing
        | state
        | more
    )


def covered(rows, after=-math.inf, before=math.inf):
    files = Files(Site(UTC))
    files.take_in([row | {"id": number} for number, row in enumerate(rows)], [])
    return files.coverage(Scope(frozenset("a"), after, before)).cameras[0]


def steps_in(spans):
    return [step for a, b in spans for step in range(int(a.timestamp()) // STEP_S, int(b.timestamp()) // STEP_S)]


@quick
@given(
    st.lists(st.tuples(st.integers(0, 20), st.integers(1, 6), st.integers(0, 8)), min_size=1, max_size=6),
    st.integers(0, 15),
    st.integers(1, 15),
)
def test_every_moment_of_a_period_is_either_searched_or_said_not_to_be(recordings, after, period):
    rows, searched = [], set()
    for start, length, hole in recordings:
        gaps = [[hole * STEP_S, (hole + 1) * STEP_S]] if hole < length else []
        rows.append(file(start * STEP_S, length * STEP_S, gaps=json.dumps(gaps)))
        searched |= {start + step for step in range(length) if step != hole}
    camera, asked = covered(rows, after * STEP_S, (after + period) * STEP_S), set(range(after, after + period))
    assert steps_in(camera.recorded) == sorted(asked & searched)
    assert steps_in(camera.unsearched) == sorted(asked - searched)
    assert all(start < end for start, end in camera.recorded + camera.unsearched)
    assert camera.minutes * 60 == pytest.approx(len(asked & searched) * STEP_S)


def test_recordings_that_nearly_touch_are_one_stretch():
    camera = covered([file(0, 59), file(60, 60, min_height=54)])
    assert (len(camera.recorded), camera.unsearched, camera.min_height) == (1, (), 54)


UNREAD = {"complete": 0, "sha256": None}


@pytest.mark.parametrize(
    ("row", "states"),
    [
        (file(0, 60, missing=1), []),
        (file(100, 60, missing=1), ["missing"]),
        (file(100, 60, gaps="[[5, 9]]"), ["damaged"]),
        (file(0, waiting=1, **UNREAD), ["waiting"]),
        (file(0, waiting=1, recording=0, **UNREAD), []),
        (file(300, problem="it is empty", **UNREAD), []),
        (file(300, problem="it is empty", clock_source="modified", **UNREAD), ["unreadable"]),
    ],
)
def test_a_troubled_file_is_named_for_any_period_that_it_may_hold(row, states):
    assert [trouble.state for trouble in covered([row], 100, 200).troubles] == states


def test_a_long_list_of_gaps_is_cut_short():
    assert damage([Gap(n, n + 0.5) for n in range(100)]).endswith("4.0 to 4.5 s, and 95 more")


def test_coverage_follows_the_filters_and_reads_well(toy_site):
    coverage = toy_site.open().coverage(Filters(("entrance",), "13:59", "14:05:30"))
    assert coverage_line(coverage) == "Searched 6 s of recordings and 1 picture from 1 camera."
    first, *gaps = camera_lines(coverage.cameras[0])
    assert first.startswith("entrance: 6 s of recordings and 1 picture, 2024-10-01 14:00:00 to 2024-10-01 14:05:00")
    assert first.endswith("people of 9 px and more")
    assert gaps == [
        "  no recording searched from 2024-10-01 13:59:00 to 2024-10-01 14:00:00",
        "  no recording searched from 2024-10-01 14:00:06 to 2024-10-01 14:05:30",
    ]
    assert coverage_line(toy_site.open().coverage(Filters(after="2025-01-01"))) == "Searched nothing from 2 cameras."


def test_what_cannot_be_listed_read_or_dated_is_shown(new_site):
    toy.write_picture(new_site.gallery / "a/undated.jpg", toy.scene())
    (new_site.gallery / "a/empty.jpg").touch()
    (new_site.gallery / "b").symlink_to("nowhere")
    new_site.build()
    coverage = new_site.open().coverage()
    (camera,) = coverage.cameras
    assert (camera.pictures, camera.times_guessed, [trouble.path for trouble in coverage.unlisted]) == (1, True, ["b"])
    assert "Files: 2 unreadable;" in coverage_line(coverage)


def test_a_recorder_s_pause_is_unsearched_time_and_no_damage(new_site):
    times = [number / 10 + 8 * (number >= 20) for number in range(40)]
    toy.write_walks(new_site.gallery / "a.mp4", [toy.Walk(toy.ANN, 0, 4, 10, 250)], 4, times=times)
    assert new_site.build().problems == {}
    (camera,) = new_site.open().coverage().cameras
    assert [(end - start).total_seconds() for start, end in camera.unsearched] == [pytest.approx(8)]
    assert camera.troubles == ()
