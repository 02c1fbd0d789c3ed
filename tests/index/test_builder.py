import errno
import os
import shutil

import pytest

from index import Filters, MosError, indexer
from tests import toy
from tests.footage import packet_spans
from tests.toy import ANN, BOB, EVE, Walk


def found(site, person):
    """The paths of the appearances that are this person."""
    return sorted(hit.path for hit in site.open().search(toy.crop(person)) if hit.score > 0.9)


def ids(site):
    return {seen.appearance for seen in site.open().sightings(rejected=True)}


def content(site):
    """All that the index says, but for its ids."""
    return sorted((s.path, s.offset_s, s.box, s.time) for s in site.open().sightings(rejected=True))


def troubles(site):
    return [(trouble.path, trouble.state) for trouble in site.open().status().problems]


def picture(site, path, person):
    return toy.write_picture(site.gallery / path, toy.scene((person, toy.box_at(100))))


def test_the_sightings_are_the_drawn_boxes(toy_site):
    index = toy_site.open()
    for path, walks in toy.WALKS.items():
        seen = sorted((s.offset_s, s.box) for s in index.sightings(rejected=True) if s.path == path)
        drawn = sorted((n / 3, w.box(n / 3)) for n in range(18) for w in walks if w.start_s <= n / 3 < w.end_s)
        assert [offset for offset, _ in seen] == pytest.approx([offset for offset, _ in drawn])
        for offset, box in drawn:
            assert pytest.approx(box, abs=2.5) in [b for at, b in seen if at == pytest.approx(offset)]


def test_a_second_build_does_only_what_is_new(own_site):
    before = ids(own_site)
    picture(own_site, "yard/a.jpg", EVE)
    done = own_site.build(model=None)
    assert (done.indexed, done.unchanged, done.scenes, done.appearances) == (1, 5, 1, 1)
    assert before < ids(own_site)
    assert found(own_site, EVE) == ["yard/a.jpg"]


def test_a_changed_file_replaces_its_appearances_in_an_open_index(own_site):
    index = own_site.open()
    assert index.search(toy.crop(toy.LOOKALIKE))[0].path == toy.ALONE
    picture(own_site, toy.ALONE, EVE)
    assert own_site.build().indexed == 1
    assert index.search(toy.crop(toy.LOOKALIKE))[0].score < 0.6
    assert index.search(toy.crop(EVE))[0].path == toy.ALONE
    assert index.status().appearances == 8


@pytest.mark.parametrize("path", [toy.GROUP, toy.LIFTS])
def test_a_new_date_alone_is_no_change(own_site, path):
    before = ids(own_site)
    os.utime(own_site.gallery / path, (1e9, 1e9))
    done = own_site.build()
    assert (done.indexed, done.unchanged, done.scenes) == (0, 5, 0)
    assert ids(own_site) == before


def test_a_renamed_file_keeps_its_rows_and_takes_its_new_camera_and_time(own_site):
    index, before = own_site.open(), ids(own_site)
    index.search(toy.crop(ANN))
    (own_site.gallery / toy.LIFTS).rename(own_site.gallery / "roof_2024-10-02_09-00-00.mp4")
    done = own_site.build()
    assert (done.indexed, done.renamed, done.missing) == (0, 1, 0)
    assert ids(own_site) == before
    hit = index.search(toy.crop(ANN), 1, Filters(("roof",), after="2024-10-02"))[0]
    assert f"{hit.start:%F %T}" == "2024-10-02 09:00:02"


def test_a_copy_under_a_new_name_keeps_the_time_that_was_guessed(new_site):
    old = picture(new_site, "a.jpg", ANN)
    os.utime(old, (1.6e9, 1.6e9))
    new_site.build()
    shutil.copyfile(old, new_site.gallery / "b.jpg")
    old.unlink()
    new_site.build()
    (hit,) = new_site.open().search(toy.crop(ANN))
    assert (hit.path, hit.time.timestamp(), hit.time_source) == ("b.jpg", 1.6e9, "modified")


def test_the_same_file_under_two_names_is_indexed_twice(own_site):
    shutil.copy2(own_site.gallery / toy.ALONE, own_site.gallery / "twin.jpg")
    own_site.build()
    assert found(own_site, toy.LOOKALIKE) == [toy.ALONE, "twin.jpg"]


def test_a_missing_file_is_still_found_and_comes_back_without_work(own_site, tmp_path):
    (own_site.gallery / toy.LIFTS).rename(tmp_path / "away")
    assert own_site.build().missing == 1
    index = own_site.open()
    hit = index.search(toy.crop(toy.CAT))[0]
    assert (hit.path, troubles(own_site)) == (toy.LIFTS, [(toy.LIFTS, "missing")])
    assert index.search(index.crops(hit.appearance)[0])[0].appearance == hit.appearance
    with pytest.raises(MosError, match="no longer in the gallery"):
        index.scene(hit.appearance)

    (tmp_path / "away").rename(own_site.gallery / toy.LIFTS)
    done = own_site.build()
    assert (done.indexed, done.unchanged, troubles(own_site)) == (0, 5, [])


def test_an_unreadable_file_is_reported_until_it_is_mended_or_removed(new_site):
    whole = picture(new_site, "cut.jpg", ANN).read_bytes()
    (new_site.gallery / "cut.jpg").write_bytes(whole[:-200])
    (new_site.gallery / "empty.mp4").touch()
    picture(new_site, "good.jpg", BOB)
    for indexed in (1, 0):
        done = new_site.build()
        assert (done.indexed, sorted(done.problems)) == (indexed, ["cut.jpg", "empty.mp4"])
        assert sorted(troubles(new_site)) == [("cut.jpg", "unreadable"), ("empty.mp4", "unreadable")]
        assert found(new_site, ANN) == []

    (new_site.gallery / "cut.jpg").write_bytes(whole)
    (new_site.gallery / "empty.mp4").unlink()
    done = new_site.build()
    assert (done.problems, done.missing, troubles(new_site)) == ({}, 0, [])
    assert found(new_site, ANN) == ["cut.jpg"]


def test_a_file_that_turns_unreadable_keeps_its_appearances(own_site):
    (own_site.gallery / toy.ALONE).write_bytes(b"noise")
    assert list(own_site.build().problems) == [toy.ALONE]
    assert found(own_site, toy.LOOKALIKE) == [toy.ALONE]


def test_a_fault_of_the_drive_is_tried_again_though_the_file_is_the_same(new_site, monkeypatch):
    def fail(*_):
        raise OSError(errno.EIO, "Input/output error")

    picture(new_site, "a.jpg", ANN)
    with monkeypatch.context() as patch:
        patch.setattr(indexer, "sha256", fail)
        assert new_site.build().problems == {"a.jpg": "Input/output error"}
    done = new_site.build()
    assert (done.indexed, done.problems) == (1, {})


def test_a_recording_with_a_hole_is_indexed_around_it_and_reported_by_every_build(new_site):
    frames = toy.walk_frames([Walk(ANN, 0, 1, 10, 60), Walk(BOB, 1, 2, 200, 250)], 2)
    times = [n / toy.FPS + 10 * (n >= toy.FPS) for n in range(len(frames))]
    toy.write_recording(new_site.gallery / "a.mkv", frames, toy.FPS, times=times)
    for date in (1e9, 1e9, 1.1e9):
        os.utime(new_site.gallery / "a.mkv", (date, date))
        assert new_site.build().problems == {"a.mkv": "it is damaged or blank from 1.0 to 11.0 s"}
    assert found(new_site, ANN) == found(new_site, BOB) == ["a.mkv"]
    (camera,) = new_site.open().coverage().cameras
    assert [(end - start).total_seconds() for start, end in camera.unsearched] == [pytest.approx(10, abs=0.1)]
    assert troubles(new_site) == [("a.mkv", "damaged")]


def test_a_scene_past_the_limit_of_people_is_refused(own_site, monkeypatch):
    monkeypatch.setattr("index.limits.PEOPLE_PER_SCENE", 2)
    shutil.copy(own_site.gallery / toy.GROUP, own_site.gallery / "crowd.jpg")
    assert own_site.build().problems == {"crowd.jpg": "a scene holds 3 people, and the limit is 2"}


def test_a_new_rate_indexes_the_recordings_again_and_is_remembered(own_site):
    done = own_site.build(fps=1)
    assert (done.indexed, done.unchanged, done.scenes) == (2, 3, 12)
    assert own_site.build().indexed == 0
    status = own_site.open().status()
    assert (status.fps, status.appearances) == (1, 8)


def test_min_height_finds_smaller_people(new_site):
    toy.write_picture(new_site.gallery / "a.png", toy.scene((ANN, toy.box_at(100, 100, 20)), size=(200, 800)))
    assert new_site.build().appearances == 0
    assert new_site.open().coverage().cameras[0].min_height == 40
    assert new_site.build(min_height=16).appearances == 1
    assert new_site.open().coverage().cameras[0].min_height == 16
    assert new_site.build().unchanged == 1
    new_site.build(min_height="auto")
    assert new_site.open().coverage().cameras[0].min_height == 40


def test_under_crops_each_picture_is_one_person_and_none_is_rejected(new_site):
    for number in range(20):
        toy.write_picture(new_site.gallery / f"{number}.png", toy.crop(toy.DUMMY if number == 7 else BOB, 300))
    (new_site.gallery / "3.png").write_bytes(b"noise")
    toy.write_walks(new_site.gallery / "a.mp4", [], 0.5)
    done = new_site.build(crops=True)
    assert (done.appearances, sorted(done.problems)) == (19, ["3.png", "a.mp4"])
    hit = new_site.open().search(toy.crop(toy.DUMMY))[0]
    assert (hit.path, hit.box, hit.score) == ("7.png", (0, 0, 120, 300), pytest.approx(1, abs=0.01))
    picture(new_site, "later.png", ANN)
    new_site.build()
    assert [s.box for s in new_site.open().sightings() if s.path == "later.png"] == [(0, 0, toy.WIDTH, toy.HEIGHT)]


def test_the_index_may_lie_inside_its_gallery(new_site):
    picture(new_site, "a.jpg", ANN)
    site = toy.ToySite(new_site.gallery, new_site.gallery / "mos-index", new_site.model)
    site.build()
    done = site.build()
    assert (done.unchanged, done.unknown) == (1, 0)


def test_progress_goes_newest_first_and_adds_up(own_site):
    shutil.rmtree(own_site.index)
    order, shares = {}, []

    def note(progress):
        shares.append(progress.work_done / progress.work)
        if progress.indexed not in order:
            order[progress.indexed] = {seen.path for seen in own_site.open().sightings()}

    done = own_site.build(on_progress=note)
    assert (order[0], order[1], order[3]) == (set(), {toy.LIFTS}, {toy.LIFTS, toy.ALONE})
    assert shares == sorted(shares)
    assert (shares[0], shares[-1], done.waiting) == (0, pytest.approx(1), 0)
    assert (done.running_on, done.scenes, done.appearances) == ("ONNX Runtime on the CPU", 39, 8)


class TestStretches:
    """A recording of three stretches, with another person in each."""

    NAME = "hall/2024-10-01_09-00-00.ts"
    WALKS = (Walk(ANN, 0, 2, 10, 100), Walk(BOB, 2, 4, 200, 100), Walk(EVE, 4, 6, 10, 100))

    @pytest.fixture
    def site(self, new_site, monkeypatch):
        monkeypatch.setattr(indexer, "STRETCH_S", 2)
        toy.write_walks(new_site.gallery / self.NAME, self.WALKS, 6, options={"bf": "0"})
        return new_site

    @staticmethod
    def stop_in_the_second(site):
        def interrupt(progress):
            if progress.scenes == 9:
                raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            site.build(on_progress=interrupt)

    @staticmethod
    def fresh(site):
        other = toy.ToySite(site.gallery, site.index.with_name("fresh"), site.model)
        other.build()
        return content(other)

    def test_a_stopped_build_is_searchable_and_carries_on(self, site):
        self.stop_in_the_second(site)
        assert (found(site, ANN), found(site, BOB)) == ([self.NAME], [])
        (camera,) = site.open().coverage().cameras
        assert (camera.minutes * 60, camera.troubles[0].state) == (pytest.approx(2), "waiting")
        before = ids(site)
        assert site.build().scenes == 12
        assert before < ids(site)
        assert content(site) == self.fresh(site)

    def test_a_file_replaced_meanwhile_is_begun_again(self, site):
        self.stop_in_the_second(site)
        toy.write_walks(site.gallery / self.NAME, [Walk(toy.CAT, 0, 1, 10, 60)], 3)
        assert site.build().scenes == 9
        assert (found(site, ANN), found(site, toy.CAT)) == ([], [self.NAME])

    def test_another_rate_meanwhile_begins_again(self, site):
        self.stop_in_the_second(site)
        site.build(fps=1)
        assert [offset_s for _, offset_s, _, _ in content(site)] == [0, 1, 2, 3, 4, 5]

    def test_a_grown_file_is_taken_up_at_its_last_stretch(self, site):
        path = site.gallery / self.NAME
        whole = path.read_bytes()
        path.write_bytes(whole[: packet_spans(path)[3 * toy.FPS][0]])
        assert site.build().scenes == 9
        path.write_bytes(whole)
        assert site.open().source(min(ids(site))) == path
        assert site.build().scenes == 12
        assert content(site) == self.fresh(site)
        assert site.open().status().appearances == 3


def test_a_recording_that_grows_keeps_its_numbers_and_one_that_is_overwritten_does_not(new_site):
    path, plain = new_site.gallery / "a.ts", {"options": {"bf": "0"}}
    walks = [Walk(ANN, 0, 4, 10, 250, top=5), Walk(BOB, 3, 4, 200, 150, top=95)]
    whole = toy.write_walks(path, walks, 4, **plain).read_bytes()
    path.write_bytes(whole[: packet_spans(path)[2 * toy.FPS][0]])
    new_site.build()
    index = new_site.open()
    (early,) = index.search(toy.crop(ANN))
    path.write_bytes(whole)
    new_site.build()
    ann, bob = index.search(toy.crop(ANN))
    assert ann.appearance == early.appearance < bob.appearance
    assert ann.end_s > early.end_s

    toy.write_walks(path, [Walk(toy.LOOKALIKE, 0, 4, 10, 250, top=5)], 2, **plain)
    new_site.build()
    assert min(ids(new_site)) > bob.appearance
