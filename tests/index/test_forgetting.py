import shutil
from pathlib import Path

import pytest

from index import Filters, MosError, forget, prune_index, repair_index, verify_index
from index.store import Store
from tests import toy
from tests.index.manage_command import Command
from tests.index.remains import pieces_of, remains


def paths(site):
    return {seen.path for seen in site.open().sightings(rejected=True)}


def places(site, person):
    return sorted(hit.path for hit in site.open().search(toy.crop(person)) if hit.score > 0.9)


def rebuild_every_way(site):
    site.build()
    for file in site.gallery.rglob("*.*"):
        file.touch()
    repair_index(site.index, device="cpu")
    site.build(fps=2, min_height=20)


@pytest.mark.parametrize(
    ("options", "gone"),
    [
        (["--file", toy.LIFTS], {toy.LIFTS}),
        (["--camera", "entrance"], {toy.ENTRANCE, toy.GROUP, toy.ALONE}),
        (["--after", "2024-10-01 14:04", "--before", "2024-10-01 14:05:30"], {toy.GROUP}),
    ],
)
def test_forgotten_footage_leaves_no_bytes_and_no_build_brings_it_back(own_site, capsys, options, gone):
    manage, index, before = Command(own_site, capsys), own_site.open(), paths(own_site)
    hit = next(hit for hit in index.search(toy.crop(toy.BOB), 99) if hit.path in gone)
    Store(own_site.index).empty_log()  # the rows are then in the file, and the case's copies in its log
    (case := index.cases.new("Copy")).start_from(hit.appearance)
    (clip := own_site.index / "scratch/left/clip.mp4").parent.mkdir(parents=True)
    clip.write_bytes(index.crops(hit.appearance)[0])
    pieces = pieces_of(own_site.index, f"path IN ({', '.join('?' * len(gone))})", *gone)
    footage = {file: file.read_bytes() for file in own_site.gallery.rglob("*.*")}

    (preview,) = manage.json("forget", *options)
    assert (paths(own_site), preview["deleted"]) == (before, False)
    assert {"index.sqlite", "index.sqlite-wal", "clip.mp4"} <= set(remains(pieces, own_site.index))
    (receipt,) = manage.json("forget", *options, "--delete", "--reason", "A request")
    assert remains(pieces, own_site.index) == []
    assert receipt == preview | {"deleted": True}
    assert (receipt["marks"], receipt["pictures"], case.query().crops) == ({"Copy": 1}, {"Copy": 1}, ())
    assert {hit.path for hit in index.search(toy.crop(toy.BOB), 99)} == before - gone
    entry = list(index.audit.entries())[-1]
    assert (entry["action"], entry["reason"], entry["details"]["crops"]) == ("forget", "A request", receipt["crops"])

    rebuild_every_way(own_site)
    assert (paths(own_site), verify_index(own_site.index)) == (before - gone, [])
    assert {file: file.read_bytes() for file in footage} == footage


def test_a_person_goes_with_their_case_and_those_beside_them_stay(own_site, capsys):
    index = own_site.open()
    case, upload = index.cases.new("Ann"), index.crop_of(toy.crop(toy.ANN, 123))
    case.add_crop(upload)
    hits = [hit.appearance for hit in index.search(toy.crop(toy.ANN), 3)]
    for hit in hits:
        case.mark(hit, "confirmed")
    index.cases.new("Another").mark(hits[0], "rejected")
    pieces = pieces_of(own_site.index, "a.id IN (?, ?, ?)", *hits) | {upload[-60:]}

    lines = Command(own_site, capsys)("forget", "--case", "Ann", "--delete")
    assert remains(pieces, own_site.index) == []
    assert lines[3].startswith("Erased 3 appearances from 3 files: 3 vectors")
    assert lines[-1].startswith("The footage, any adapted model's weights")
    assert list(index.cases.all()) == ["Another"]
    rebuild_every_way(own_site)
    assert places(own_site, toy.ANN) == []
    assert (places(own_site, toy.BOB), places(own_site, toy.CAT)) == ([toy.ENTRANCE, toy.GROUP], [toy.LIFTS])


def test_a_forgotten_file_stays_so_under_another_name_and_after_a_prune(own_site, tmp_path):
    forget(own_site.index, files=[own_site.gallery / toy.GROUP], delete=True)
    shutil.move(own_site.gallery / toy.GROUP, tmp_path / "aside.jpg")
    prune_index(own_site.index, delete=True)
    shutil.move(tmp_path / "aside.jpg", own_site.gallery / "lifts/again.jpg")
    assert (own_site.build().forgotten, places(own_site, toy.DAN)) == (1, [])

    toy.write_picture(own_site.gallery / "lifts/again.jpg", toy.scene((toy.EVE, toy.box_at(40))))
    own_site.build()
    assert places(own_site, toy.EVE) == ["lifts/again.jpg"]


def test_a_forgotten_period_covers_files_that_arrive_late_and_shows_in_the_coverage(own_site):
    forget(own_site.index, filters=Filters(("lifts",), "2024-10-01 14:10:03.5", "2024-10-01 15:00"), delete=True)
    for time in ("14-30-00", "15-30-00"):
        toy.write_picture(own_site.gallery / f"lifts/2024-10-01_{time}.jpg", toy.scene((toy.EVE, toy.box_at(40))))
    own_site.build()
    assert places(own_site, toy.EVE) == ["lifts/2024-10-01_15-30-00.jpg"]
    assert (places(own_site, toy.CAT), places(own_site, toy.ANN)) == ([toy.LIFTS], [toy.ENTRANCE, toy.GROUP])
    (lifts,) = own_site.open().coverage(Filters(("lifts",))).cameras
    assert (lifts.forgotten, lifts.minutes) == (2, pytest.approx(3.5 / 60, abs=0.01))


def test_a_hold_stands_in_the_way_until_it_is_released(own_site):
    index = own_site.open()
    (case := index.cases.new("Open")).mark(index.search(toy.crop(toy.DAN))[0].appearance, "confirmed")
    case.hold()
    with pytest.raises(MosError, match="on hold"):
        forget(own_site.index, files=[toy.GROUP], delete=True)
    assert places(own_site, toy.DAN) == [toy.GROUP]
    case.hold(False)
    assert forget(own_site.index, files=[toy.GROUP], delete=True).appearances == 3


def test_a_file_with_a_held_hit_is_not_pruned(own_site):
    index = own_site.open()
    (case := index.cases.new("Open")).mark(index.search(toy.crop(toy.DAN))[0].appearance, "confirmed")
    case.hold()
    for path in (toy.GROUP, toy.ALONE):
        (own_site.gallery / path).unlink()
    assert prune_index(own_site.index, delete=True).files == (toy.ALONE,)


def test_an_erasure_that_a_reader_holds_up_says_so_and_is_finished_later(own_site, monkeypatch):
    monkeypatch.setattr("index.database.BUSY_WAIT_S", 0.05)
    pieces, store = pieces_of(own_site.index, "path = ?", toy.LIFTS), Store(own_site.index)
    with store.reading() as db:
        db.execute("SELECT * FROM crops").fetchall()
        with pytest.raises(MosError, match="may still be on the disk"):
            forget(own_site.index, files=[toy.LIFTS], delete=True)
    own_site.build()
    assert remains(pieces, own_site.index) == []


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ([], "Say what to forget"),
        (["--case", "Ann", "--camera", "lifts"], "Say what to forget"),
        (["--case", "Nobody"], "no case"),
        (["--file", toy.LIFTS, Path("absent.mp4")], "no file absent.mp4"),
        (["--camera", "lift"], "lifts"),
        (["--camera", ""], "camera"),
        (["--camera", "lifts", "--after", ""], "is empty"),
        (["--before", "01/10/2024"], "ambiguous"),
    ],
)
def test_a_mistake_gets_one_line_and_forgets_nothing(own_site, capsys, options, words):
    assert words in Command(own_site, capsys).refusal("forget", *options, "--delete")
    assert own_site.open().status().appearances == 8
