import os
import time
from datetime import datetime, timedelta

import pytest

from index import MosError, expire_index, write_handover
from index.build import main as build
from index.expiry import sweeping
from index.retention import DAY_S
from tests import toy
from tests.index.manage_command import Command
from tests.index.remains import pieces_of, remains


def limit(site, days):
    site.index.mkdir(exist_ok=True)
    (site.index / "site.toml").write_text(f"keep_days = {days}" if days else "")


def add_picture(site, name, person=toy.EVE):
    return toy.write_picture(site.gallery / "door" / name, toy.scene((person, toy.box_at(40))))


def yesterday():
    return f"{datetime.now() - timedelta(1):%Y-%m-%d_%H-%M-%S}.jpg"


def days_later(monkeypatch, days):
    later = time.time() + days * DAY_S
    monkeypatch.setattr(time, "time", lambda: later)


def found(site):
    return sorted(hit.path for hit in site.open().search(toy.crop(toy.EVE), 99))


def test_without_a_limit_nothing_goes_and_status_gives_the_oldest_age(own_site, capsys):
    manage = Command(own_site, capsys)
    manage("expire", "--delete")
    assert "No age limit is set" in manage.said
    (status,) = manage.json("status")
    assert (status["appearances"], status["keep_days"], status["oldest"][:19]) == (8, None, "2024-10-01T14:00:00")
    assert status["oldest_days"] == pytest.approx((datetime.now() - datetime(2024, 10, 1, 14)) / timedelta(1), abs=0.2)
    (dry_run,) = manage.json("expire", "--days", 30)
    assert (dry_run["appearances"], dry_run["deleted"], len(found(own_site))) == (9, False, 8)


def test_a_limit_applies_to_every_answer_before_anything_is_erased(own_site):
    index = own_site.open()
    hit = index.search(toy.crop(toy.ANN))[0].appearance
    (case := index.cases.new("Ann")).start_from(hit)
    limit(own_site, 30)
    assert (index.search(toy.crop(toy.ANN)), index.browse("2024-10-01 14:00"), list(index.sightings())) == ([], [], [])
    assert (case.query().crops, case.query().confirmed, index.status().overdue) == ((), (), 9)
    for read in (index.crops, index.scene, index.source):
        with pytest.raises(MosError, match="past the site's age limit"):
            read(hit)
    limit(own_site, None)
    assert len(found(own_site)) == 8


def test_a_build_erases_what_has_expired_and_counts_it_and_none_indexes_it_again(own_site, capsys):
    index, recent = own_site.open(), f"door/{add_picture(own_site, yesterday()).name}"
    own_site.build()
    index.cases.new("Ann").start_from(index.search(toy.crop(toy.ANN))[0].appearance)
    pieces = pieces_of(own_site.index, "path != ?", recent)
    limit(own_site, 30)
    assert build([str(own_site.gallery), "--index", str(own_site.index)]) == 0
    assert "Past the age limit, and not indexed: 5." in capsys.readouterr().err
    assert remains(pieces, own_site.index) == []
    assert {camera.camera: camera.expired for camera in index.coverage().cameras} == {
        "door": 0,
        "entrance": 4,
        "lifts": 1,
    }
    assert [(e["via"], e["details"]["appearances"]) for e in index.audit.entries() if e["action"] == "expire"] == [
        ("age limit", 9)
    ]
    for days in (30, None):
        limit(own_site, days)
        assert (own_site.build(fps=days or 2).expired, found(own_site)) == (5, [recent])


def test_a_first_build_leaves_out_what_is_already_too_old(new_site):
    toy.write_gallery(new_site.gallery)
    limit(new_site, 30)
    done = new_site.build()
    assert (done.expired, done.scenes, new_site.open().status().appearances) == (5, 0, 0)


def test_a_guessed_or_implausible_time_counts_from_first_indexing(new_site, monkeypatch):
    os.utime(add_picture(new_site, "undated.jpg", toy.ANN), (1.5e9, 1.5e9))
    add_picture(new_site, "2000-01-01_00-00-10.jpg", toy.BOB)
    add_picture(new_site, "2099-01-01_00-00-10.jpg", toy.CAT)
    limit(new_site, 30)
    new_site.build()
    for days, left in ((29, 3), (2, 0)):
        days_later(monkeypatch, days)
        new_site.build()
        assert new_site.open().status().appearances == left


def test_a_hold_keeps_a_cases_hits_and_pictures_until_it_is_released(own_site, capsys, monkeypatch, tmp_path):
    manage, index = Command(own_site, capsys), own_site.open()
    hit, upload = (
        index.search(toy.crop(toy.CAT))[0].appearance,
        toy.write_picture(tmp_path / "a.png", toy.crop(toy.EVE)),
    )
    manage("case", "Open", "--confirm", hit, "--add", upload, "--hold")
    limit(own_site, 30)
    days_later(monkeypatch, 31)
    own_site.build(fps=2)
    case, pieces = index.cases.named("Open"), pieces_of(own_site.index)
    assert (found(own_site), len(case.query().crops), expire_index(own_site.index).held) == ([toy.LIFTS], 1, ("Open",))
    write_handover(index, case, tmp_path / "case.zip")
    assert "on hold" in manage.refusal("case", "Open", "--delete")

    manage("case", "Open", "--release")
    (receipt,) = manage.json("expire", "--delete")
    assert (receipt["appearances"], receipt["cases"], remains(pieces, own_site.index)) == (1, ["Open"], [])


def test_a_held_hit_cannot_be_unconfirmed(own_site, capsys):
    index = own_site.open()
    first, second = (hit.appearance for hit in index.search(toy.crop(toy.ANN), 2))
    Command(own_site, capsys)("case", "Open", "--confirm", first, "--hold")
    case = index.cases.named("Open")
    for change in (case.undo, lambda: case.mark(first, None), lambda: case.mark(first, "rejected")):
        with pytest.raises(MosError, match="on hold"):
            change()
    case.mark(second, "confirmed")
    assert case.query().confirmed == (first, second)


@pytest.mark.parametrize("indexed_first", [True, False])
def test_a_copy_of_an_expired_file_is_not_indexed(new_site, indexed_first):
    old = add_picture(new_site, "2024-10-01_14-00-00.jpg")
    if indexed_first:
        new_site.build()
    limit(new_site, 30)
    new_site.build()
    old.with_name("evidence.jpg").write_bytes(old.read_bytes())
    assert (new_site.build().expired, found(new_site)) == (2, [])


def test_a_program_that_keeps_running_keeps_applying_the_limit(own_site, monkeypatch):
    monkeypatch.setattr("index.expiry.SWEEP_EVERY_S", 0.02)
    index, deadline = own_site.open(), time.monotonic() + 30
    with sweeping(own_site.index):
        assert index.status().appearances == 8
        limit(own_site, 30)
        while index.status().appearances and time.monotonic() < deadline:
            time.sleep(0.02)
    assert index.status().appearances == 0


@pytest.mark.parametrize("days", ["-1", "0.0", "true", '"30"', "nan"])
def test_a_limit_that_makes_no_sense_stops_the_build_and_erases_nothing(own_site, days):
    limit(own_site, days)
    with pytest.raises(MosError, match="keep_days must be"):
        own_site.build()
    limit(own_site, None)
    assert len(found(own_site)) == 8
