"""A large index, at a small scale: it answers as an exact search would."""

import hashlib
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from index import (
    Filters,
    MosError,
    catalogue,
    codes,
    forget,
    packing,
    repair_index,
    segments,
    shortlist,
    switch_model,
    verify_index,
)
from index.packing import pack
from index.store import Store, announce
from tests import toy
from tests.index.crowds import NOON, Crowd, asked, looks, seen
from tests.index.remains import remains

START = datetime.fromtimestamp(NOON, UTC)


@pytest.fixture(autouse=True)
def _small_scale(monkeypatch):
    for module, name, value in (
        (segments, "IDS", 128),
        (segments, "MOST_EXACT", 300),
        (catalogue, "SEGMENTS_PER_PART", 4),
        (shortlist, "FIRST_SCORED", 4),
        (shortlist, "FIRST_DEPTH", 4),
    ):
        monkeypatch.setattr(module, name, value)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def people(rng):
    return looks(rng, 100)


@pytest.fixture
def crowd(tmp_path, toy_model, rng, people):
    """Twelve files in three cameras, each with all the people: nine segments, and 49 loose rows."""
    crowd, offsets = Crowd(tmp_path / "index", toy_model), 0.3 * looks(rng, 3)
    for file in range(12):
        crowd.add(f"camera{file % 3}", seen(rng, people, offsets[file % 3]))
    return crowd


def stamps(store):
    with store.reading() as db:
        return segments.stamps(db)


def exact(crowd, *question):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(segments, "MOST_EXACT", 10**6)
        return crowd.open().search(*question)


def assert_as_exact(crowd, index, *question):
    hits, expected = index.search(*question), exact(crowd, *question)
    assert [(hit.appearance, hit.strength) for hit in hits] == [(hit.appearance, hit.strength) for hit in expected]
    assert [hit.score for hit in hits] == pytest.approx([hit.score for hit in expected], abs=1e-5)
    return hits


@pytest.mark.parametrize("dimensions", [14, 256, 384])
def test_a_code_estimates_the_cosine_within_its_error(rng, dimensions):
    vectors = rng.normal(size=(2000, dimensions)) / np.sqrt(np.arange(5, dimensions + 5))
    query, *others = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    signs = 2.0 * np.unpackbits(codes.encode(np.array(others)), axis=1, bitorder="little") - 1
    estimates, cosines = signs @ codes.weights_of(query), others @ query
    assert np.polyfit(cosines, estimates, 1)[0] == pytest.approx(1, abs=0.07)
    assert np.std(estimates - cosines) < 1.1 * codes.error_of(dimensions)


def test_stored_codes_keep_their_meaning():
    assert hashlib.sha256(codes.encode(np.eye(256)).tobytes()).hexdigest()[:12] == "ec954841808d"


@pytest.mark.parametrize("packed", [False, True])
def test_filters_and_marks_give_what_an_exact_search_does(crowd, people, packed):
    if packed:
        pack(crowd.store)
    assert [stamp is not None for stamp in stamps(crowd.store).values()] == [packed] * 9
    index, later = crowd.open(), START + timedelta(minutes=41)
    assert len(assert_as_exact(crowd, index, asked(people[70]), 12)) == 12
    assert_as_exact(crowd, index, asked(people[1], confirmed=(102, 1102), rejected=(2, 502)), 10)
    assert_as_exact(crowd, index, asked(people[2]), 4, Filters(("camera1",)))
    assert_as_exact(crowd, index, asked(people[3]), 30, Filters(after=later, before=later + timedelta(seconds=9)))
    assert len(index.search(asked(people[4]), 5000)) == 1200
    assert [found.appearance for found in index.browse(later, minutes=1 / 60)] == [460, 461, 462]


def test_the_shortlist_grows_until_it_has_the_best_of_many_alike(crowd, rng, people):
    crowd.add("poster", seen(rng, people[[0] * 500], noise=0.1))
    pack(crowd.store)
    assert_as_exact(crowd, crowd.open(), asked(seen(rng, people[:1])[0]), 5)


def test_a_search_reads_few_rows_of_a_packed_index(crowd, people, monkeypatch):
    pack(crowd.store)
    monkeypatch.setattr(segments, "read_unstored", None)
    index, scored, read = crowd.open(), [], catalogue.stored_vectors
    index.search(asked(people[0]))
    monkeypatch.setattr(catalogue, "stored_vectors", lambda *args: scored.extend(args[1]) or read(*args))
    index.search(asked(people[1]), 10)
    assert 10 <= len(scored) < 30


def test_an_open_index_sees_additions_and_keeps_the_parts_that_are_as_they_were(crowd, rng, people):
    pack(crowd.store)
    index = crowd.open()
    index.search(query := asked(people[5]))
    first = index._view._catalogue.parts[0]
    for files in range(13, 16):
        new = crowd.add("late", seen(rng, people))
        assert new[5] in [hit.appearance for hit in assert_as_exact(crowd, index, query, files)]
        pack(crowd.store)
    assert index._view._catalogue.parts[0] is first


def test_renames_and_settings_apply_to_packed_rows(crowd, people):
    pack(crowd.store)
    index = crowd.open()
    index.search(query := asked(people[5]))
    with crowd.store.writing() as db:
        db.execute("UPDATE files SET camera = 'moved', revision = 99 WHERE id = 1")
        announce(db, rewritten=True)
    assert index.search(query, 1, Filters(("moved",)))[0].appearance == 6
    (crowd.folder / "site.toml").write_text("[cameras.camera1]\nignore = [[0, 0, 1, 1]]")
    assert {hit.camera for hit in index.search(query, 100)} == {"moved", "camera0", "camera2"}
    (crowd.folder / "site.toml").write_text("keep_days = 1")
    assert index.search(query) == []


def test_what_is_forgotten_leaves_neither_vector_nor_code(crowd, people):
    pack(crowd.store)
    index, before = crowd.open(), stamps(crowd.store)
    index.search(query := asked(people[5]))
    with crowd.store.reading() as db:
        pieces = {row[0] for row in db.execute("SELECT vector FROM appearances WHERE id = 306")}
        pieces.add(segments.read_blob(db, "codes", before[2])[32 * (306 - 256) :][:32])
    assert all(remains([piece], crowd.folder) for piece in pieces)
    forget(crowd.folder, files=["3.mp4"], delete=True)
    assert remains(pieces, crowd.folder) == []
    after = stamps(crowd.store)
    assert None not in after.values()
    assert [number for number in before if before[number] != after[number]] == [2, 3]
    assert 306 not in [hit.appearance for hit in assert_as_exact(crowd, index, query, 11)]


def test_a_segment_that_an_erasure_overtakes_is_not_stored(crowd, monkeypatch):
    encode = codes.encode

    def erase_meanwhile(vectors):
        monkeypatch.setattr(codes, "encode", encode)
        with crowd.store.writing() as db:
            db.execute("DELETE FROM appearances WHERE id = 5")
            announce(db, rewritten=True)
        return encode(vectors)

    monkeypatch.setattr(codes, "encode", erase_meanwhile)
    packing.pack(crowd.store)
    assert [number for number, stamp in stamps(crowd.store).items() if stamp is None] == [0]


@pytest.mark.parametrize("column", ["rows", "codes"])
def test_a_damaged_segment_is_found_and_repaired(own_site, monkeypatch, column):
    monkeypatch.setattr(segments, "IDS", 4)
    monkeypatch.setattr(segments, "MOST_EXACT", 4)
    own_site.build()
    with Store(own_site.index).writing() as db:
        assert db.execute(f"UPDATE segments SET {column} = x'00'").rowcount == 2
    with pytest.raises(MosError, match="repair"):
        own_site.open().search(toy.crop(toy.ANN))
    assert [finding.part for finding in verify_index(own_site.index)] == ["vectors"]
    assert repair_index(own_site.index) == ["Made 2 segments again."]
    assert own_site.open().search(toy.crop(toy.ANN))[2].score > 0.9


def test_builds_and_switches_leave_no_segment_missing(own_site, monkeypatch, tmp_path):
    expected = [hit.appearance for hit in own_site.open().search(toy.crop(toy.LOOKALIKE), 1)]
    monkeypatch.setattr(segments, "IDS", 4)
    monkeypatch.setattr(segments, "MOST_EXACT", 4)
    toy.write_picture(own_site.gallery / "late.jpg", toy.scene(*toy.STILLS[toy.GROUP]))
    own_site.build()
    built = stamps(Store(own_site.index))
    switch_model(own_site.index, toy.write_bundle(tmp_path / "other", "other"))
    switched = stamps(Store(own_site.index))
    assert len({*built.values(), *switched.values()} - {None}) == 6
    assert [hit.appearance for hit in own_site.open().search(toy.crop(toy.LOOKALIKE), 1)] == expected


def test_an_index_with_nothing_searchable_answers_with_nothing(crowd, people, tmp_path, toy_model):
    with crowd.store.writing() as db:
        db.execute("UPDATE appearances SET rejected = 1")
    pack(crowd.store)
    for index in (crowd.open(), Crowd(tmp_path / "empty", toy_model).open()):
        index.preload()
        assert index.search(asked(people[0])) == index.browse(START) == []
