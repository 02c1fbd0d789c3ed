import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from index import Index, MosError
from index.store import FORMAT_VERSION, Store, get_meta, set_meta
from tests import toy


def test_an_index_of_format_1_is_still_read(tmp_path):
    """The folder is `toy_site`'s index with one case. It stands for those that users have: never make it again."""
    index = Index(shutil.copytree(Path(__file__).with_name("format_1"), tmp_path / "index"))
    status = index.status()
    assert (status.files, status.appearances, status.cameras) == (5, 8, ("Lifts", "entrance"))
    hits = index.search(toy.crop(toy.ANN), 3)
    assert sorted((hit.path, hit.start.isoformat(), hit.strength) for hit in hits) == [
        (toy.ENTRANCE, "2024-10-01T14:00:00+01:00", "strong"),
        (toy.GROUP, "2024-10-01T14:05:00+01:00", "strong"),
        (toy.LIFTS, "2024-10-01T14:10:02+01:00", "strong"),
    ]
    assert index.search(index.crops(hits[0].appearance)[0])[0].score > 0.99
    assert index.route(index.cases.named("Ann").query()).last_confirmed.path == toy.LIFTS


@pytest.mark.parametrize(("version", "words"), [(FORMAT_VERSION + 1, "Upgrade"), (0, "not a MoS Search index")])
def test_another_format_is_refused(own_site, version, words):
    with closing(sqlite3.connect(own_site.index / "index.sqlite")) as db:
        db.execute(f"PRAGMA user_version = {version}")
    for use in (own_site.open, own_site.build):
        with pytest.raises(MosError, match=words):
            use()


def test_a_file_that_is_no_database_is_refused_and_kept(new_site):
    new_site.index.mkdir()
    (new_site.index / "index.sqlite").write_text("text " * 100)
    for use in (new_site.open, new_site.build):
        with pytest.raises(MosError, match="Cannot use the index"):
            use()
    assert (new_site.index / "index.sqlite").read_text() == "text " * 100


def test_a_write_that_is_interrupted_leaves_nothing(tmp_path):
    store = Store.create(tmp_path, fps=1)

    def interrupted():
        with store.writing() as db:
            set_meta(db, fps=2)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert store.meta()["fps"] == 1


def test_a_reader_sees_one_state_and_does_not_hold_up_a_writer(tmp_path):
    store = Store.create(tmp_path, fps=1)
    with store.reading() as reading:
        before = get_meta(reading)
        with Store(tmp_path).writing() as writing:
            set_meta(writing, fps=2)
        assert get_meta(reading) == before
    assert store.meta()["fps"] == 2
