import numpy as np
import pytest

from export.bundle import Bundle
from index import Filters, Index, expire_index, forget
from index.adaptations import Erased
from index.gallery import scan
from index.store import Store
from tests import toy
from training.site import footage
from training.site.footage import Footage
from training.site.indexed import find_indexed
from training.site.sample import PERIOD_S, Sample, spread

WEEK_S = 7 * 86400


def decoded(site, sample=None, crops=False):
    sample, bundle = sample or Sample(), None if crops else Bundle.open(site.model, "cpu")
    finder = Footage(site.gallery, bundle, Erased(site.gallery, site.index), sample, lambda: False)
    return sample, finder.find(scan(site.gallery, site.index).files)


def indexed(site):
    return (sample := Sample()), find_indexed(Store(site.index), Erased(site.gallery, site.index), sample)


def whole(sample, finding):
    list(finding)
    return sample


def facts(sample):
    return sorted((one.camera, one.moving, one.dated) for one in sample.seen)


def test_any_beginning_of_the_order_covers_the_cameras_and_the_week():
    times = np.tile(np.arange(0, WEEK_S, 60.0), 3)
    cameras = np.repeat(["door", "hall", "yard"], len(times) // 3)
    first = spread(cameras, times, 1)[:90]
    assert np.unique(cameras[first], return_counts=True)[1].tolist() == [30] * 3
    assert len(moments := np.unique(times[first])) == 30
    assert np.diff([0, *moments, WEEK_S]).max() < WEEK_S / 10
    assert len(np.unique(times[spread(cameras, times)[:30]] // PERIOD_S)) == 1


def test_footage_and_its_index_give_the_same_people_tracks_and_strangers(toy_site, tmp_path):
    one, other = whole(*decoded(toy_site)), whole(*indexed(toy_site))
    moving = [("entrance", True, True)] * 2 + [("lifts", True, True)] * 2
    assert facts(one) == facts(other) == sorted([*moving, *[("entrance", False, True)] * 4, ("lifts", False, True)])
    assert (len(one.strangers), len(other.strangers)) == (7, 5)  # an index pairs nobody with the rejected dummy
    one.save(tmp_path / "sample")
    assert Sample.load(tmp_path / "sample") == one


def test_a_long_recording_is_read_in_snippets_and_a_resumed_run_repeats_none(new_site, monkeypatch):
    monkeypatch.setattr(footage, "SNIPPET_S", 2.0)
    toy.write_walks(new_site.gallery / "hall/2024-10-01_14-00-00.mp4", [toy.Walk(toy.ANN, 0, 10, 0, 280)], 10, fps=2)
    sample, finding = decoded(new_site)
    next(finding), next(finding)
    assert sample.seen[1].time - sample.seen[0].time > 2
    assert len({one.time // 2 for one in whole(*decoded(new_site, sample)).seen}) == len(sample.seen) == 5


def forget_one_walker(index):
    opened = Index(index, device="cpu")
    case = opened.cases.new("Report")
    case.mark(opened.search(toy.crop(toy.CAT), 1)[0].appearance, "confirmed")
    forget(index, case="Report", delete=True)


@pytest.mark.parametrize(
    ("erase", "left"),
    [
        (lambda index: forget(index, files=[toy.ENTRANCE, toy.GROUP], delete=True), 4),
        (lambda index: forget(index, filters=Filters(("lifts",)), delete=True), 6),
        (forget_one_walker, 8),
        (lambda index: expire_index(index, days=30, delete=True), 0),
        (lambda index: (index / "site.toml").write_text("keep_days = 30"), 0),
    ],
)
def test_what_was_erased_or_has_expired_comes_back_by_neither_way(own_site, erase, left):
    erase(own_site.index)
    assert len(whole(*indexed(own_site)).seen) == left
    (own_site.gallery / toy.ENTRANCE).rename(own_site.gallery / "entrance/2024-10-01_15-00-00.mp4")
    assert len(whole(*decoded(own_site)).seen) == left


def test_an_erasure_in_another_index_of_a_wider_gallery_is_heeded(own_site, tmp_path):
    forget(own_site.index, files=[toy.GROUP], delete=True)
    narrow = toy.ToySite(own_site.gallery / "entrance", tmp_path / "narrow", own_site.model)
    narrow.build()
    assert len(whole(*indexed(narrow)).seen) == 3
    assert len(whole(*decoded(narrow, crops=True)).seen) == 2


def test_a_file_that_cannot_be_read_is_named_and_passed_over(new_site, caplog):
    toy.write_picture(new_site.gallery / "a.png", toy.scene((toy.ANN, toy.box_at(40))))
    for name in ("b.mp4", "c.jpg"):
        (new_site.gallery / name).write_text("not footage")
    caplog.set_level("INFO")
    assert len(whole(*decoded(new_site)).seen) == 1
    assert sorted(line[:17] for line in caplog.messages) == ["Cannot read b.mp4", "Cannot read c.jpg"]
