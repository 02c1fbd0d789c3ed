import shutil
from dataclasses import replace
from pathlib import Path

import onnx
import pytest

from benchmarks.harness import contents
from export.manifest import Manifest
from index import (
    Index,
    MosError,
    Query,
    backup_index,
    expire_index,
    forget,
    reader,
    repair_index,
    switch_model,
    switching,
    verify_index,
)
from index.store import Store
from mos_model.files import sha256
from tests import toy
from tests.index.manage_command import Command
from tests.index.remains import pieces_of, remains
from tests.toy import ANN, BOB


def other_model(folder, name="other", verdicts="1, -1, 1, 1, 1, 1, -1"):
    """Its vectors are longer and in another order. It rejects BOB's green top, and accepts the DUMMY."""
    toy.write_bundle(folder, name)
    text = (
        toy._EMBEDDER.replace("float[N, 14] vectors", "float[N, 28] vectors")
        .replace("{1, 1, 1, 1, 1, -1, -1,", f"{{{verdicts},")
        .replace(
            "vectors = LpNormalization(joined)",
            "none = Sub(joined, joined)\n wide = Concat<axis = 1>(none, joined)\n vectors = LpNormalization(wide)",
        )
    )
    onnx.save(onnx.parser.parse_model(text), folder / "embedder.onnx")
    manifest = Manifest.read(folder)
    hashes = manifest.sha256 | {"embedder": sha256(folder / "embedder.onnx")}
    replace(manifest, dimensions=28, sha256=hashes).write(folder)
    return folder


@pytest.fixture(scope="module")
def other(tmp_path_factory):
    return other_model(tmp_path_factory.mktemp("other") / "model")


@pytest.fixture(autouse=True)
def _small_batches(monkeypatch):
    monkeypatch.setattr(switching, "GPU_BATCH", 2)


def stop_after(count):
    def on_progress(done, _):
        if done >= count:
            raise KeyboardInterrupt

    return on_progress


def stopped(site, model, count=4):
    with pytest.raises(KeyboardInterrupt):
        switch_model(site.index, model, on_progress=stop_after(count))


def vectors(folder):
    with Store(folder).reading() as db:
        return sorted(map(tuple, db.execute("SELECT vector, rejected FROM appearances")))


def found(index, person):
    return sorted(hit.path for hit in index.search(toy.crop(person)) if hit.score > 0.9)


def test_a_switch_gives_what_a_fresh_build_would_and_can_be_taken_back(own_site, other, tmp_path):
    before, index = contents(own_site.index), own_site.open()
    fresh = replace(own_site, index=tmp_path / "fresh", model=other)
    fresh.build()
    assert len(found(index, BOB)) == 2
    done = switch_model(own_site.index, other)
    assert done == switching.Switch("other", "toy", embedded=9, accepted=1, rejected=2)
    assert vectors(own_site.index) == vectors(fresh.index)
    assert (found(index, BOB), found(index, toy.DUMMY), len(found(index, ANN))) == ([], [toy.LIFTS], 3)
    assert verify_index(own_site.index) == []
    assert [entry["details"] for entry in index.audit.entries() if entry["action"] == "switch"] == [vars(done)]

    assert switch_model(own_site.index, back=True).fingerprint == "toy"
    assert contents(own_site.index) == before
    assert len(found(index, BOB)) == 2


def test_the_old_model_answers_until_the_end(own_site, other):
    index, answers = own_site.open(), []
    before = index.search(toy.crop(BOB))
    switch_model(own_site.index, other, on_progress=lambda *_: answers.append(index.search(toy.crop(BOB))))
    assert answers == [before] * 6


def test_a_query_that_was_embedded_just_before_the_end_is_embedded_again(own_site, other, monkeypatch):
    def embed(*arguments):
        monkeypatch.undo()
        switch_model(own_site.index, other)
        return reader.embed_stored(*arguments)

    monkeypatch.setattr(reader, "embed_stored", embed)
    assert len(found(own_site.open(), ANN)) == 3


def test_a_stopped_switch_carries_on_and_takes_in_what_was_built_meanwhile(own_site, other):
    stopped(own_site, other)
    toy.write_picture(own_site.gallery / "lifts/late.jpg", toy.scene((ANN, toy.box_at(50))))
    own_site.build()
    steps = []
    switch_model(own_site.index, other, on_progress=lambda *step: steps.append(step))
    assert steps == [(4, 10), (6, 10), (8, 10), (10, 10)]
    assert len(found(own_site.open(), ANN)) == 4


def test_another_target_starts_afresh_and_only_two_models_are_kept(own_site, other, tmp_path):
    before = vectors(own_site.index)
    stopped(own_site, other)
    for name in ("second", "third"):
        switch_model(own_site.index, toy.write_bundle(tmp_path / name, name))
        assert vectors(own_site.index) == before
    assert sorted(Manifest.read(copy).fingerprint for copy in own_site.index.glob("bundle*")) == ["second", "third"]


def test_naming_the_present_model_gives_up_a_stopped_switch(own_site, other):
    stopped(own_site, other)
    assert switch_model(own_site.index, own_site.model) == switching.Switch("toy", "toy")
    assert [copy.name for copy in own_site.index.glob("bundle*")] == ["bundle"]
    stopped(own_site, other, 0)
    with Store(own_site.index).reading() as db:
        assert not db.execute("SELECT * FROM next_vectors").fetchall()


def test_marks_and_holds_outlive_a_model_that_would_reject_their_hit(own_site, other):
    index = own_site.open()
    case, (bob, second_bob), ann = index.cases.new("Bob"), index.search(toy.crop(BOB), 2), index.search(toy.crop(ANN))
    case.mark(bob.appearance, "confirmed")
    case.mark(second_bob.appearance, "rejected")
    case.mark(ann[0].appearance, "rejected")
    case.hold()
    before = case.query()
    switch_model(own_site.index, other)
    assert case.query() == before
    backup_index(own_site.index, copy := own_site.index.with_name("backup"))
    expire_index(own_site.index, days=1, delete=True)
    assert [hit.appearance for hit in index.search(case.query())] == [bob.appearance]
    switch_model(copy, back=True)
    assert Index(copy).cases.named("Bob").query() == before


def test_a_lost_mark_passes_to_nobody_and_counts_again_under_its_own_model(own_site, other):
    picture, index = own_site.gallery / toy.ALONE, own_site.open()
    case, original = index.cases.new("Lookalike"), picture.read_bytes()
    case.mark(index.search(toy.crop(toy.LOOKALIKE))[0].appearance, "confirmed")
    toy.write_picture(picture, toy.scene((toy.CAT, toy.box_at(100))))
    own_site.build()
    switch_model(own_site.index, other)
    assert (case.lost(), case.query()) == (1, Query())
    switch_model(own_site.index, back=True)
    assert case.lost() == 1
    picture.write_bytes(original)
    own_site.build()
    assert (case.lost(), len(case.query().confirmed)) == (0, 1)


def test_what_is_forgotten_during_a_switch_leaves_no_bytes(own_site, other, tmp_path):
    fresh = replace(own_site, index=tmp_path / "fresh", model=other)
    fresh.build()
    pieces = pieces_of(own_site.index, "path = ?", toy.ALONE) | pieces_of(fresh.index, "path = ?", toy.ALONE)

    def forget_at_the_end(done, total):
        if done == total:
            forget(own_site.index, files=[toy.ALONE], delete=True)
            assert remains(pieces, own_site.index) == []

    assert switch_model(own_site.index, other, on_progress=forget_at_the_end).embedded == 8
    assert remains(pieces, own_site.index) == []


def test_builds_and_repairs_use_the_new_model(own_site, other):
    switch_model(own_site.index, other)
    with pytest.raises(MosError, match="made with another model"):
        own_site.build()
    shutil.rmtree(*own_site.index.glob("bundle-*"))
    assert repair_index(own_site.index, model=other) == ["Restored the index's copy of its model."]
    toy.write_picture(own_site.gallery / "lifts/late.jpg", toy.scene((ANN, toy.box_at(50))))
    own_site.build(model=None)
    assert len(found(own_site.open(), ANN)) == 4


def test_no_picture_of_a_crop_index_is_rejected(new_site, other):
    toy.write_picture(new_site.gallery / "bob.png", toy.crop(BOB))
    new_site.build(crops=True)
    assert switch_model(new_site.index, other).rejected == 0


def test_a_released_index_switches(other, tmp_path):
    folder = shutil.copytree(Path(__file__).with_name("format_1"), tmp_path / "index")
    before = Index(folder).cases.named("Ann").query()
    switch_model(folder, other)
    assert Index(folder).cases.named("Ann").query().confirmed == before.confirmed != ()


def test_the_command(own_site, other, capsys):
    manage = Command(own_site, capsys)
    assert "never had another model" in manage.refusal("switch", "--back")
    manage.refusal("switch", "--model", own_site.gallery)
    assert manage.json("switch", "--model", other)[0]["fingerprint"] == "other"
    assert "accepts 1 that were rejected, and rejects 2" in manage.said
    manage("switch", "--model", other)
    assert "already" in manage.said
    shutil.rmtree(own_site.index / "bundle")
    assert "lost its former model" in manage.refusal("switch", "--back")


def test_a_damaged_crop_is_named_and_changes_nothing(own_site, other):
    with Store(own_site.index).writing() as db:
        db.execute("DELETE FROM crops WHERE appearance = 1")
    before = vectors(own_site.index)
    with pytest.raises(MosError, match=r"crop of .*/2024.* is lost or damaged"):
        switch_model(own_site.index, other)
    assert vectors(own_site.index) == before
