import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from index import Index, MosError
from tests import toy


def dump(site):
    with closing(sqlite3.connect(site.index / "index.sqlite")) as db:
        return list(db.iterdump())


@pytest.mark.parametrize("after_an_empty_folder", [False, True])
def test_a_moved_gallery_is_not_indexed_again(own_site, tmp_path, after_an_empty_folder):
    moved = replace(own_site, gallery=own_site.gallery.rename(tmp_path / "moved"))
    if after_an_empty_folder:
        own_site.gallery.mkdir()
        assert own_site.build().missing == 5
        assert own_site.open().status().appearances == 8
    done = moved.build()
    assert (done.indexed, done.unchanged, done.missing) == (0, 5, 0)
    assert moved.open().source(1).is_relative_to(moved.gallery)


@pytest.mark.parametrize("names", [[], ["other.jpg"], [*toy.WALKS, *toy.STILLS]])
def test_another_gallery_is_refused_even_with_the_same_names(own_site, tmp_path, names):
    other, before = tmp_path / "other", dump(own_site)
    other.mkdir()
    for name in names:
        (other / name).parent.mkdir(exist_ok=True)
        (other / name).write_bytes(b"something else")
    with pytest.raises(MosError, match=r"belongs to the gallery .* Use a new --index"):
        replace(own_site, gallery=other).build(fps=1)
    assert dump(own_site) == before


def test_an_index_that_holds_nothing_takes_any_gallery(new_site, toy_site):
    new_site.build()
    assert replace(new_site, gallery=toy_site.gallery / "lifts").build().indexed == 1


def test_another_model_is_refused_for_building_and_for_searching(own_site, tmp_path):
    other, before = toy.write_bundle(tmp_path / "other", "other"), dump(own_site)
    with pytest.raises(MosError, match="made with another model"):
        own_site.build(model=other)
    with pytest.raises(MosError, match="made with another model"):
        Index(own_site.index, model=other)
    assert dump(own_site) == before


def test_an_index_outlives_its_model_folder(new_site, tmp_path):
    toy.write_picture(new_site.gallery / "a.jpg", toy.scene((toy.ANN, toy.box_at(50))))
    new_site.build(model=toy.write_bundle(tmp_path / "passing", "passing"))
    shutil.rmtree(tmp_path / "passing")
    assert new_site.open().search(toy.crop(toy.ANN))[0].score > 0.9


@pytest.mark.parametrize("swapped", [False, True])
def test_an_index_without_its_own_model_asks_for_it(own_site, swapped):
    shutil.rmtree(own_site.index / "bundle")
    if swapped:
        toy.write_bundle(own_site.index / "bundle", "other")
    with pytest.raises(MosError, match="has lost its model"):
        own_site.open()
    assert Index(own_site.index, model=own_site.model).search(toy.crop(toy.ANN))[0].score > 0.9


def test_a_second_writer_is_refused_and_told_who_holds_the_index(own_site):
    refusals = []

    def intrude(_):
        with pytest.raises(MosError, match=r"is being built by process \d+ on") as caught:
            own_site.build(fps=1)
        refusals.append(caught)

    own_site.build(on_progress=intrude)
    assert refusals
    assert own_site.build().unchanged == 5


def test_an_index_of_scenes_takes_no_crops(own_site):
    with pytest.raises(MosError, match="holds scenes"):
        own_site.build(crops=True)


def test_a_folder_of_other_files_is_left_alone(new_site):
    new_site.index.mkdir()
    (new_site.index / "thesis.txt").touch()
    with pytest.raises(MosError, match="holds other files"):
        new_site.build()
    assert [path.name for path in new_site.index.iterdir()] == ["thesis.txt"]


def test_settings_may_be_written_before_the_first_build(new_site):
    new_site.index.mkdir()
    (new_site.index / ".DS_Store").touch()
    (new_site.index / "site.toml").write_text('zone = "Asia/Tokyo"')
    new_site.build()
    assert new_site.open().moment("2024-10-01 09:00").isoformat() == "2024-10-01T09:00:00+09:00"


def test_a_first_build_that_stopped_before_its_database_starts_again(new_site):
    new_site.build()
    for path in new_site.index.glob("index.sqlite*"):
        path.unlink()
    new_site.build()
    assert new_site.open().status().files == 0
