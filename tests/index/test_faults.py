"""Builds that meet failing decoders, drives and disks."""

import shutil
from dataclasses import replace

import pytest

from benchmarks.harness import contents
from index import build, indexer, repair_index, verify_index
from index.coverage import Files
from index.media import isolated
from tests import faults, toy
from tests.toy import ANN, BOB, Walk


def picture(site, path):
    return toy.write_picture(site.gallery / path, toy.scene((ANN, toy.box_at(100))))


def paths(site):
    return sorted({seen.path for seen in site.open().sightings()})


def test_a_decoder_that_crashes_or_hangs_costs_only_its_file(new_site, monkeypatch):
    for name in ("a", "crash", "hang", "kill", "z"):
        picture(new_site, f"{name}.jpg")
    toy.write_walks(new_site.gallery / "crash.mp4", [Walk(ANN, 0, 6, 10, 200)], 6)
    monkeypatch.setattr(indexer, "STRETCH_S", 1)
    with monkeypatch.context() as patch:
        patch.setattr(isolated, "_dated", faults.dated)
        patch.setattr(isolated, "_samples", faults.samples)
        problems = new_site.build().problems
    assert problems == {
        "crash.jpg": "its decoder crashed (signal 6)",
        "crash.mp4": "its decoder crashed (signal 6)",
        "hang.jpg": "its decoder hung for 60 s",
        "kill.jpg": "its decoder was killed, perhaps for lack of memory",
    }
    assert {trouble.path: trouble.cause for trouble in new_site.open().status().problems} == problems
    assert {"a.jpg", "z.jpg"} <= set(paths(new_site))

    assert sorted(new_site.build().problems) == ["crash.jpg", "crash.mp4", "hang.jpg"]
    assert repair_index(new_site.index) == ["The next build reads 3 files again."]
    assert new_site.build().problems == {}
    assert new_site.open().status().sightings == 5 + 18


def test_a_drive_that_goes_under_a_decoder_is_tried_again(new_site, monkeypatch, tmp_path):
    def unplugged(path):
        new_site.gallery.rename(tmp_path / "away")
        return isolated.read_dated(path)

    picture(new_site, "a.jpg")
    with monkeypatch.context() as patch:
        patch.setattr(indexer, "read_dated", unplugged)
        assert new_site.build().problems == {"a.jpg": "No such file or directory"}
    (tmp_path / "away").rename(new_site.gallery)
    assert new_site.build().indexed == 1


def test_a_crowded_scene_costs_only_itself(new_site, monkeypatch):
    monkeypatch.setattr("index.limits.PEOPLE_PER_SCENE", 1)
    monkeypatch.setattr(indexer, "STRETCH_S", 2)
    toy.write_walks(new_site.gallery / "a.mp4", [Walk(ANN, 0, 6, 10, 100), Walk(BOB, 1, 4, 250, 250)], 6)
    for _ in range(2):
        assert new_site.build().problems == {"a.mp4": "it is past the limit of 1 people in a scene from 1.0 to 4.0 s"}
    index = new_site.open()
    assert sorted(round(3 * seen.offset_s) for seen in index.sightings()) == [0, 1, 2, *range(12, 18)]
    ((start, end),) = index.coverage().cameras[0].unsearched
    assert (end - start).total_seconds() == pytest.approx(3)


@pytest.mark.parametrize("room", [0, 1_000, 20_000, 100_000])
def test_a_full_disk_gets_one_line_and_the_next_build_carries_on(toy_site, tmp_path, capsys, room):
    site = replace(toy_site, index=tmp_path / "index")
    with faults.full_disk(room):
        code = build.main([str(site.gallery), "--index", str(site.index), "--model", str(site.model)])
    assert code == 1
    last = capsys.readouterr().err.splitlines()[-1]
    assert str(site.index) in last
    assert "File too large" in last or "Check the disk" in last
    site.build()
    assert contents(site.index) == contents(toy_site.index)
    assert verify_index(site.index) == []


def test_what_a_killed_build_left_is_cleared(new_site):
    new_site.index.mkdir()
    (left := new_site.index / ".7.partial.index.sqlite").write_text("half")
    new_site.build()
    assert not left.exists()


def test_an_open_index_reads_only_the_files_that_changed(own_site, monkeypatch):
    index, counts, take_in = own_site.open(), [], Files.take_in
    monkeypatch.setattr(Files, "take_in", lambda s, rows, more: counts.append(len(rows)) or take_in(s, rows, more))
    index.coverage()
    picture(own_site, "yard/a.jpg")
    shutil.move(own_site.gallery / "lifts", own_site.gallery / "roof")
    own_site.build()
    assert index.coverage() == own_site.open().coverage()
    assert counts == [5, 2, 6]


def test_a_misspelt_camera_is_reported_once_and_its_settings_wait(own_site, caplog):
    (own_site.index / "site.toml").write_text('[cameras.lift]\nname = "Lifts"\n')
    index = own_site.open()
    assert index.status().cameras == index.status().cameras == ("entrance", "lifts")
    line = "site.toml corrects the camera 'lift', and the index has no such camera. Did you mean 'lifts'?"
    assert caplog.messages == [finding.problem for finding in verify_index(own_site.index)] == [line]
