"""Pruning, verifying, repairing and backing up, through `index.manage`."""

import json
import os
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from benchmarks.harness import contents
from index import MosError, backup_index, prune_index, repair_index, verify_index
from index.opening import sole_writer
from tests import faults, toy
from tests.index.manage_command import Command


@pytest.fixture
def manage(own_site, capsys):
    return Command(own_site, capsys)


def execute(site, script):
    with closing(sqlite3.connect(site.index / "index.sqlite")) as db:
        db.executescript(script)


def parts(site):
    return [finding.part for finding in verify_index(site.index)]


def test_prune_previews_and_then_deletes_the_rows_and_marks_of_removed_files(manage, own_site):
    index = own_site.open()
    hits = {hit.path: hit.appearance for hit in index.search(toy.crop(toy.ANN), 3)}
    manage("case", "Ann", "--confirm", hits[toy.GROUP], hits[toy.LIFTS])
    crop, before = index.crops(hits[toy.GROUP])[0], contents(own_site.index)
    (own_site.gallery / toy.GROUP).unlink()

    assert manage("prune") == [toy.GROUP]
    assert manage.said.splitlines() == [
        "Would prune 1 file, with 3 appearances.",
        "The case 'Ann' would lose 1 mark. Its pictures stay.",
        "Nothing has changed. Add --delete to prune.",
    ]
    assert contents(own_site.index) == before

    done = {"files": [toy.GROUP], "appearances": 3, "marks": {"Ann": 1}, "mass_loss": None, "deleted": True}
    assert manage.json("prune", "--delete") == [done]
    del before[toy.GROUP]
    assert contents(own_site.index) == before
    assert index.cases.named("Ann").query().confirmed == (hits[toy.LIFTS],)
    assert toy.GROUP not in {hit.path for hit in index.search(toy.crop(toy.ANN))}
    assert not any(crop[-60:] in file.read_bytes() for file in own_site.index.glob("index.sqlite*"))


@pytest.mark.parametrize(
    ("removed", "words"), [(["lifts"], "every file from 'lifts' is gone"), (["lifts", "entrance"], "100% of")]
)
def test_a_mass_loss_is_pruned_only_when_forced(manage, own_site, removed, words):
    for folder in removed:
        shutil.rmtree(own_site.gallery / folder)
    listed = manage("prune")
    assert words in manage.said
    assert words in manage.refusal("prune", "--delete")
    assert own_site.open().status().files == 5
    assert manage("prune", "--delete", "--force") == listed
    assert own_site.open().status().files == 5 - len(listed)


def test_what_is_renamed_or_out_of_reach_is_never_pruned(manage, own_site, tmp_path):
    (own_site.gallery / toy.GROUP).rename(own_site.gallery / "renamed.jpg")
    shutil.rmtree(own_site.gallery / "lifts")
    (own_site.gallery / "lifts").symlink_to(tmp_path / "unplugged")
    assert manage("prune", "--delete", "--force") == []
    own_site.gallery.rename(tmp_path / "away")
    assert "cannot be read" in manage.refusal("prune", "--delete", "--force")
    assert own_site.open().status().files == 5


def test_during_a_build_only_what_reads_is_allowed(manage, own_site):
    with sole_writer(own_site.index):
        assert prune_index(own_site.index).files == ()
        assert (manage("verify"), manage.said) == ([], "The index is sound.\n")
        for action in (["prune", "--delete"], ["repair"]):
            assert f"process {os.getpid()}" in manage.refusal(*action)


def test_a_sound_index_needs_no_repair(manage, own_site):
    before = contents(own_site.index)
    assert (manage("repair"), manage.said) == ([], "There was nothing to repair.\n")
    assert contents(own_site.index) == before


@pytest.mark.parametrize(
    ("harm", "part"),
    [
        ("UPDATE appearances SET vector = zeroblob(length(vector))", "vectors"),
        ("UPDATE appearances SET vector = x'00' WHERE id = 1", "vectors"),
        ("UPDATE crops SET jpeg = substr(jpeg, 1, 300) WHERE appearance = 1", "rows"),
        ("DELETE FROM crops WHERE appearance = 1", "rows"),
        ("DELETE FROM sightings WHERE appearance = 1", "rows"),
        ("INSERT INTO sightings VALUES (999, 0, 0, 0, 1, 1, 1)", "rows"),
        (
            """PRAGMA writable_schema = ON; UPDATE sqlite_schema SET sql = replace(sql, 'start_s', 'end_s')
               WHERE name = 'appearances_by_file'""",
            "database",
        ),
    ],
)
def test_harm_is_found_and_repaired_to_what_it_was(manage, own_site, harm, part):
    before = contents(own_site.index)
    execute(own_site, harm)
    assert [json.loads(line)["part"] for line in manage("verify", "--json", code=1)] == [part]
    assert len(manage("repair")) == 1
    own_site.build()
    assert (parts(own_site), contents(own_site.index)) == ([], before)


@pytest.mark.parametrize("lost", ["embedder.onnx", "manifest.json"])
def test_a_lost_model_is_restored_from_the_same_one_only(manage, own_site, tmp_path, monkeypatch, lost):
    other = toy.write_bundle(tmp_path / "other", "other")
    monkeypatch.setattr("index.repairing.STARTER", other)
    (own_site.index / "bundle" / lost).write_text("noise")
    assert parts(own_site) == ["model"]
    assert "--model" in manage.refusal("repair")
    assert "another model" in manage.refusal("repair", "--model", other)
    monkeypatch.setattr("index.repairing.STARTER", own_site.model)
    assert manage("repair") == ["Restored the index's copy of its model."]
    assert parts(own_site) == []


def test_a_database_past_repair_says_so(own_site):
    execute(own_site, "PRAGMA wal_checkpoint(TRUNCATE)")
    with closing(sqlite3.connect(own_site.index / "index.sqlite")) as db:
        query = "SELECT (rootpage - 1) * page_size FROM sqlite_schema, pragma_page_size WHERE name = 'appearances'"
        (place,) = db.execute(query).fetchone()
    with (own_site.index / "index.sqlite").open("rb+") as file:
        file.seek(place)
        file.write(b"\xff" * 100)
    assert parts(own_site) == ["database"]
    with pytest.raises(MosError, match="Restore a backup"):
        repair_index(own_site.index)


def test_broken_settings_are_a_finding(own_site):
    (own_site.index / "site.toml").write_text("zone = London")
    assert parts(own_site) == ["settings"]


def test_a_backup_is_an_index_with_the_cases_and_the_settings(manage, own_site, tmp_path):
    (own_site.index / "site.toml").write_text('[cameras.lifts]\nname = "Lifts"\n')
    manage("case", "Ann", "--confirm", 1)
    copy = replace(own_site, index=tmp_path / "backups/monday")
    assert manage("backup", "--out", copy.index) == [f"Wrote {copy.index}"]
    assert "already exists" in manage.refusal("backup", "--out", copy.index)
    assert (contents(copy.index), copy.index.stat().st_mode & 0o777) == (contents(own_site.index), 0o700)
    assert (copy.open().status().cameras[0], copy.open().cases.named("Ann").query().confirmed) == ("Lifts", (1,))
    with closing(sqlite3.connect(copy.index / "index.sqlite")) as db:
        assert db.execute("PRAGMA journal_mode").fetchone() == ("wal",)


def test_a_backup_taken_during_a_build_is_sound_and_carries_on(toy_site, tmp_path):
    site, copy = (replace(toy_site, index=tmp_path / name) for name in ("index", "copy"))
    site.build(
        on_progress=lambda p: p.indexed == 2 and not copy.index.exists() and backup_index(site.index, copy.index)
    )
    assert (parts(copy), copy.open().status().files) == ([], 2)
    assert copy.build().indexed == 3
    assert contents(copy.index) == contents(site.index)


def test_a_backup_to_a_full_disk_leaves_nothing(manage, tmp_path):
    with faults.full_disk(40_000):
        assert "Check the disk" in manage.refusal("backup", "--out", tmp_path / "backups/monday")
    assert list((tmp_path / "backups").iterdir()) == []
