import csv
import hashlib
import json
import sqlite3
from contextlib import closing

import pytest

from index import Actor, backup_index
from index.actors import system_user
from index.audit import LOG_NAME, AuditLog
from index.search import main as search
from tests import toy
from tests.index.manage_command import Command

NAME = """=cmd|' /C calc'!A0;+1, <b>"é"</b>"""


@pytest.fixture
def log(own_site):
    log = AuditLog(own_site.index)
    for who in ("Ann", "Bob", "Cat", "Dan"):
        log.record(Actor(who), "search")
    return log


def tamper(site, script):
    with closing(sqlite3.connect(site.index / LOG_NAME)) as db:
        db.create_function("sha256", 1, lambda text: hashlib.sha256(text.encode()).hexdigest())
        db.executescript(f"DROP TRIGGER no_edit; DROP TRIGGER no_removal; {script}")


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("UPDATE entries SET entry = replace(entry, 'Bob', 'Eve')", "Entry 3 was edited"),
        (
            "UPDATE entries SET entry = replace(entry, 'Bob', 'Eve'); UPDATE entries SET hash = sha256(entry)",
            "Entry 4 does not follow",
        ),
        ("UPDATE entries SET entry = x'ff' WHERE number = 2", "Entry 2 was edited"),
        ("DELETE FROM entries WHERE number = 3", "Entry 3 was removed"),
        ("DELETE FROM entries WHERE number = 1", "Entry 1 was removed"),
        ("DELETE FROM entries WHERE number = 5", "end, from entry 4 on"),
        ("DELETE FROM entries; DELETE FROM head", "an earlier log was removed"),
        (
            "UPDATE entries SET number = number - 7 WHERE number IN (3, 4); UPDATE entries SET number = abs(number)",
            "Entry 3 does not follow",
        ),
    ],
)
def test_an_entry_that_was_edited_removed_or_moved_is_detected(own_site, log, capsys, script, words):
    manage = Command(own_site, capsys)
    assert manage("audit", "verify") == [list(log.entries())[-1]["hash"]]
    tamper(own_site, script)
    assert words in manage.refusal("audit", "verify")
    log.record(Actor(), "search")
    manage.refusal("audit", "verify")


def test_a_log_that_was_cut_with_care_is_detected_by_the_kept_head(own_site, log, capsys):
    manage = Command(own_site, capsys)
    (head,) = manage("audit", "verify")
    log.record(Actor(), "search")
    assert manage("audit", "verify", "--head", head) != [head]
    tamper(
        own_site,
        "DELETE FROM entries WHERE number > 4; REPLACE INTO head SELECT 1, number, hash FROM entries WHERE number = 4",
    )
    assert "cut or written anew" in manage.refusal("audit", "verify", "--head", head)


@pytest.mark.parametrize("statement", ["DELETE FROM entries", "UPDATE entries SET hash = ''"])
def test_the_log_takes_only_additions(own_site, statement):
    with closing(sqlite3.connect(own_site.index / LOG_NAME)) as db, pytest.raises(sqlite3.Error, match="append only"):
        db.execute(statement)


def test_commands_are_logged_with_who_and_why_and_no_picture(own_site, capsys, tmp_path):
    manage, query = Command(own_site, capsys), toy.write_picture(tmp_path / "ann.jpg", toy.crop(toy.ANN))
    options = ["--index", own_site.index, "--camera", "lifts", "--reason", "Lost child", "--json", "--top", 1]
    assert search(list(map(str, [query, *options]))) == 0
    hit = json.loads(capsys.readouterr().out)["appearance"]
    manage("case", "Ann", "--confirm", hit, "--add", query)
    manage("handover", "Ann", "--out", tmp_path / "ann.zip")
    manage("browse", "14:00")
    _, searched, handed, browsed, exported = manage.json("audit", "export")
    assert {entry["who"] for entry in (searched, handed, browsed, exported)} == {system_user()}
    assert (searched["reason"], searched["details"]["cameras"]) == ("Lost child", ["lifts"])
    assert (handed["case"], handed["details"]["appearances"]) == ("Ann", [hit])
    assert handed["details"]["sha256"] == hashlib.sha256((tmp_path / "ann.zip").read_bytes()).hexdigest()
    assert max(len(json.dumps(entry)) for entry in (searched, handed)) < 700


def test_names_stay_text_in_the_export(own_site, capsys, tmp_path):
    index = own_site.open()
    index.audit.record(Actor(NAME, reason=NAME), "search", index.cases.new(NAME), path=NAME)
    Command(own_site, capsys)("audit", "export", "--out", tmp_path / "log.csv")
    with (tmp_path / "log.csv").open(encoding="utf-8-sig", newline="") as file:
        _, row, _ = csv.DictReader(file)
    assert {row["who"], row["case"], row["reason"]} == {"'" + NAME.replace(";+", ";'+")}


def test_a_backup_carries_the_log_on(own_site, log, tmp_path):
    head = log.verify().head
    backup_index(own_site.index, tmp_path / "backup")
    restored = AuditLog(tmp_path / "backup").verify(head)
    assert (restored.entries, restored.problem) == (6, None)
