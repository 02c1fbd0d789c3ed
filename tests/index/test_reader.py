from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from index import Filters, MosError, Query
from index.crops import crop_pixels, embed_stored, unit
from mos_model import boxes
from tests import toy
from tests.properties import quick
from tests.toy import ANN

TWO_PM = datetime(2024, 10, 1, 14).astimezone()
moments = st.none() | (st.integers(-2, 8) | st.integers(290, 620) | st.integers(598, 608)).map(
    lambda seconds: TWO_PM + timedelta(seconds=seconds)
)


@pytest.fixture(scope="module")
def index(toy_site):
    return toy_site.open()


def numbers(found):
    return [each.appearance for each in found]


def test_a_score_is_the_cosine_with_the_stored_crops(index):
    query = index.crop_of(toy.crop(toy.LOOKALIKE))
    (wanted,), _ = embed_stored(index.bundle, [query])
    for hit in index.search(Query((query,))):
        vectors, _ = embed_stored(index.bundle, index.crops(hit.appearance))
        assert hit.score == pytest.approx(unit(vectors.sum(0)) @ wanted, abs=2e-3)


@quick
@given(st.sets(st.sampled_from(["entrance", "lifts"])), moments, moments, st.integers(1, 9))
def test_filters_apply_before_ranking(index, cameras, after, before, top):
    if after and before and after > before:
        after, before = before, after
    expected = [
        hit
        for hit in index.search(toy.crop(ANN))
        if hit.camera in (cameras or [hit.camera])
        and hit.end >= (after or hit.end)
        and hit.start <= (before or hit.start)
    ]
    hits = index.search(toy.crop(ANN), top, Filters(tuple(cameras), after, before))
    assert numbers(hits) == numbers(expected[:top])
    assert [hit.rank for hit in hits] == list(range(1, len(hits) + 1))


def test_a_time_alone_is_on_the_last_day_unless_the_period_starts_on_another(own_site):
    toy.write_picture(own_site.gallery / "lifts/2024-10-03_14-00-00.jpg", toy.scene((ANN, toy.box_at(50))))
    own_site.build()
    index = own_site.open()
    assert [hit.time.day for hit in index.search(toy.crop(ANN), 9, Filters(after="13:00"))] == [3]
    hits = index.search(toy.crop(ANN), 9, Filters(after="1 Oct 2024 14:04", before="14:05:30"))
    assert [hit.path for hit in hits] == [toy.GROUP] * 3


def test_a_recording_that_just_passes_midnight_starts_no_new_day(new_site):
    toy.write_walks(new_site.gallery / "a/2024-10-01_23-59-59.mp4", [], 2)
    new_site.build()
    assert f"{new_site.open().moment('2:10 pm'):%F %R}" == "2024-10-01 14:10"


def test_an_empty_index_answers_with_nothing(new_site):
    new_site.build()
    index, query = new_site.open(), toy.crop(ANN)
    assert index.search(query) == index.cards(query) == index.browse(TWO_PM) == list(index.sightings()) == []
    assert (index.route(query).lanes, index.coverage().cameras) == ({}, ())
    with pytest.raises(MosError, match="does not say which day"):
        index.moment("14:10")


def test_what_the_detection_mixture_rejects_is_stored_and_never_a_hit(index):
    assert max(hit.score for hit in index.search(toy.crop(toy.DUMMY))) < 0.6
    assert not any(seen.rejected for seen in index.sightings())
    assert sum(seen.rejected for seen in index.sightings(rejected=True)) == 18
    assert index.status().sightings == len(list(index.sightings()))


def test_a_hit_is_likelier_to_be_a_stranger_when_more_were_searched(index):
    among_all = index.search(toy.crop(ANN))[3]
    among_few = index.search(toy.crop(ANN), 1, Filters(after="14:05:30", before="14:08"))[0]
    assert among_all.path == among_few.path == toy.ALONE
    assert among_all.chance == pytest.approx(1 - (1 - among_few.chance) ** 8)


def test_a_rejection_removes_a_hit_and_what_it_shares_with_the_query(own_site):
    toy.write_picture(own_site.gallery / "again.jpg", toy.scene((toy.LOOKALIKE, toy.box_at(50))))
    own_site.build()
    index = own_site.open()
    query = Query((index.crop_of(toy.crop(ANN)),))
    wrong, twin = index.search(query)[3:5]
    after = {hit.appearance: hit.score for hit in index.search(replace(query, rejected=(wrong.appearance,)))}
    assert wrong.appearance not in after
    assert after[twin.appearance] < twin.score - 0.1


def test_someone_seen_beside_a_confirmed_hit_is_weak_however_alike(new_site):
    twins = toy.scene((ANN, toy.box_at(50)), (ANN, toy.box_at(200)))
    toy.write_picture(new_site.gallery / "twins.jpg", twins)
    new_site.build()
    index = new_site.open()
    first, second = index.search(toy.crop(ANN))
    assert second.strength == "strong"
    for one, other in ((first, second), (second, first)):
        query = Query(confirmed=(one.appearance,))
        assert {hit.appearance: hit.strength for hit in index.search(query)}[other.appearance] == "weak"
        assert [numbers(lane) for lane in index.route(query).lanes.values()] == [[one.appearance]]


def test_the_route_has_a_lane_for_each_camera_and_the_last_confirmed_hit(index):
    query = Query((index.crop_of(toy.crop(ANN)),))
    by_path = {hit.path: hit.appearance for hit in index.search(query, 4)}
    route = index.route(query)
    assert [(camera, [hit.path for hit in lane]) for camera, lane in route.lanes.items()] == [
        ("entrance", [toy.ENTRANCE, toy.GROUP]),
        ("lifts", [toy.LIFTS]),
    ]
    assert route.last_confirmed is None

    marked = replace(query, confirmed=(by_path[toy.GROUP], by_path[toy.ENTRANCE]))
    route = index.route(marked, Filters(("lifts",)))
    assert [[hit.confirmed for hit in lane] for lane in route.lanes.values()] == [[True, True], [False]]
    assert route.last_confirmed.path == toy.GROUP
    assert set(numbers(index.confirmed(marked))) == set(marked.confirmed)


@pytest.mark.parametrize(
    ("when", "options", "paths"),
    [
        ("14:05", {}, [toy.GROUP] * 3 + [toy.ALONE]),
        ("14:05", {"minutes": 0.5}, [toy.GROUP] * 3),
        ("14:09", {"minutes": 9, "top": 3}, [toy.ALONE, toy.LIFTS, toy.LIFTS]),
        ("14:00", {"minutes": 60, "cameras": "lifts"}, [toy.LIFTS] * 2),
        ("2024-10-01 14:00:05", {"minutes": 0.001}, [toy.ENTRANCE]),
        ("9am", {}, []),
    ],
)
def test_browsing_gives_who_was_there_in_order_of_time(index, when, options, paths):
    found = index.browse(when, **options)
    assert [each.path for each in found] == paths
    assert [each.start for each in found] == sorted(each.start for each in found)


def test_a_hit_s_scene_and_clearest_crop_show_the_person_in_its_box(index):
    for hit in index.search(toy.crop(ANN), 3):
        cut = boxes.cut(index.scene(hit.appearance), np.array(hit.box))
        np.testing.assert_allclose(cut[20, 16], toy.COLOURS["red"], atol=12)
        assert np.abs(crop_pixels(index.crops(hit.appearance)[0]) - cut.astype(int)).mean() < 8
        assert len(index.crops(hit.appearance)) == (1 if hit.offset_s is None else 3)
        assert hit.box in [seen.box for seen in index.sightings(hit.appearance)]


def test_an_overwritten_file_is_not_shown_as_the_hit_s_scene(own_site):
    index = own_site.open()
    hit = index.search(toy.crop(toy.LOOKALIKE))[0]
    toy.write_picture(own_site.gallery / toy.ALONE, toy.scene((toy.EVE, toy.box_at(100))))
    with pytest.raises(MosError, match="has changed since it was indexed"):
        index.scene(hit.appearance)


@pytest.mark.parametrize("method", ["appearance", "crops", "source", "scene"])
def test_an_unknown_appearance_is_refused(index, method):
    with pytest.raises(MosError, match="no appearance 999"):
        getattr(index, method)(999)


def test_threads_share_an_index_while_a_build_adds_to_it(own_site):
    index = own_site.open()
    for number in range(12):
        toy.write_picture(own_site.gallery / f"new/{number}.jpg", toy.scene((toy.EVE, toy.box_at(10 * number))))
    with ThreadPoolExecutor(4) as pool:
        answers = []
        own_site.build(on_progress=lambda _: answers.append(pool.submit(index.search, toy.crop(toy.EVE), 99)))
    for hits in (answer.result() for answer in answers):
        assert len(set(numbers(hits))) == len(hits) == 8 + sum(hit.score > 0.9 for hit in hits)
    assert len(index.search(toy.crop(toy.EVE), 99)) == 20


class TestSettings:
    """Each edit reaches an index that is already open."""

    @pytest.fixture
    def edit(self, own_site):
        index = own_site.open()
        index.search(toy.crop(ANN))

        def write(text):
            (own_site.index / "site.toml").write_text(text)
            return index

        return write

    def test_a_camera_answers_to_both_its_names(self, edit):
        index = edit('cameras.lifts.name = "By the lifts"')
        for name in ("lifts", "By the lifts"):
            assert [hit.camera for hit in index.search(toy.crop(ANN), 9, Filters((name,)))] == ["By the lifts"] * 2
        assert index.status().cameras == ("By the lifts", "entrance")
        assert {seen.camera for seen in index.sightings()} == {"By the lifts", "entrance"}

    def test_cameras_of_one_name_are_one(self, edit):
        index = edit('cameras.lifts.name = "entrance"')
        assert len(index.search(toy.crop(ANN), 9, Filters(("entrance",)))) == 8
        assert [len(camera.recorded) for camera in index.coverage().cameras] == [2]

    def test_a_clock_offset_moves_hits_filters_routes_and_coverage(self, edit):
        index = edit("cameras.lifts.clock_offset_s = -3600")
        hit = index.search(toy.crop(ANN), 1, Filters(before="13:30"))[0]
        assert (hit.path, f"{hit.start:%T}") == (toy.LIFTS, "13:10:02")
        assert next(index.sightings(hit.appearance)).time == hit.start
        assert list(index.route(toy.crop(ANN)).lanes) == ["lifts", "entrance"]
        assert f"{index.coverage().cameras[1].first:%T}" == "13:10:00"

    def test_the_zone_says_which_instant_a_name_means(self, edit):
        index = edit('zone = "Asia/Tokyo"')
        for after in ("2024-10-01 14:10", "2024-10-01T05:10Z", datetime(2024, 10, 1, 5, 10, tzinfo=UTC)):
            hits = index.search(toy.crop(ANN), 9, Filters(after=after))
            assert (len(hits), hits[0].start.isoformat()) == (2, "2024-10-01T14:10:02+09:00")

    def test_a_region_hides_who_stays_in_it_and_not_who_passes_through(self, edit):
        index = edit("cameras.entrance.ignore = [[0.4, 0, 0.6, 1]]")
        assert {hit.path for hit in index.search(toy.crop(ANN), 3)} == {toy.ENTRANCE, toy.LIFTS, toy.ALONE}
        assert [camera.ignored_regions for camera in index.coverage().cameras] == [1, 0]
        assert toy.GROUP in {hit.path for hit in edit("").search(toy.crop(ANN), 3)}

    def test_a_mistake_is_named_until_it_is_corrected(self, edit):
        for _ in range(2):
            with pytest.raises(MosError, match=r"Correct .*site\.toml"):
                edit("zone = London").status()
        assert edit("").status().files == 5
