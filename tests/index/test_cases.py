import pytest

from index import MosError, Query, limits
from tests import toy
from tests.toy import ANN, BOB, Walk


@pytest.fixture
def index(own_site):
    return own_site.open()


def test_a_case_survives_a_reload_and_does_not_mix_with_another(index, own_site):
    crop, first, second = index.crop_of(toy.crop(ANN)), index.cases.new("First"), index.cases.new("Second")
    for _ in range(2):
        first.add_crop(crop)
    first.mark(1, "confirmed")
    first.mark(3, "rejected")
    second.mark(1, "rejected")
    cases = own_site.open().cases
    assert list(cases.all()) == ["Second", "First"]
    assert cases.named(" First ").query() == Query((crop,), (1,), (3,))
    assert cases.numbered(second.id).query() == Query(rejected=(1,))
    first.remove_crop(crop)
    assert first.query().crops == ()


def test_the_latest_mark_counts_and_undo_walks_back(index):
    case, other, states = index.cases.new("a"), index.cases.new("b"), []
    for appearance, verdict in [(1, "confirmed"), (3, "confirmed"), (1, "rejected"), (3, None)]:
        states.append(case.query())
        case.mark(appearance, verdict)
    other.mark(4, "confirmed")
    assert case.query() == Query(rejected=(1,))
    for state in reversed(states):
        assert case.undo()
        assert case.query() == state
    assert not case.undo()
    assert other.query().confirmed == (4,)


def test_marks_outlive_a_new_indexing(index, own_site):
    case = index.cases.new("a")
    old = {hit.appearance: hit.path for hit in index.search(toy.crop(ANN), 3)}
    for appearance in old:
        case.mark(appearance, "confirmed")
    own_site.build(fps=2, min_height=30)
    new = {hit.appearance: hit.path for hit in index.search(toy.crop(ANN), 3)}
    assert not old.keys() & new.keys()
    assert [new[appearance] for appearance in case.query().confirmed] == list(old.values())


def test_a_mark_does_not_pass_to_someone_else_in_an_overwritten_file(index, own_site):
    case = index.cases.new("a")
    case.mark(index.search(toy.crop(toy.LOOKALIKE))[0].appearance, "confirmed")
    toy.write_picture(own_site.gallery / toy.ALONE, toy.scene((BOB, toy.box_at(100))))
    own_site.build()
    assert (case.query(), case.lost()) == (Query(), 1)


@pytest.mark.parametrize(("first", "then"), [(3, 1), (3, 2), (2, 3), (6, 0.5)])
def test_a_mark_follows_someone_who_walks_to_another_rate(new_site, first, then):
    walks = [Walk(ANN, 0.3, 4.5, 5, 280, top=5), Walk(BOB, 1.3, 6, 280, 5, top=95)]
    toy.write_walks(new_site.gallery / "a.mp4", walks, 6)
    new_site.build(fps=first)
    index = new_site.open()
    case = index.cases.new("a")
    for person, verdict in ((ANN, "confirmed"), (BOB, "rejected")):
        case.mark(index.search(toy.crop(person))[0].appearance, verdict)
    new_site.build(fps=then)
    ann, bob = (index.search(toy.crop(person))[0].appearance for person in (ANN, BOB))
    assert (case.query(), case.lost()) == (Query((), (ann,), (bob,)), 0)


def test_a_mark_stays_with_its_person_when_another_stood_there_a_moment_before(new_site):
    toy.write_walks(new_site.gallery / "a.mp4", [Walk(ANN, 0, 1, 100, 100), Walk(BOB, 1, 1.3, 100, 100)], 2)
    new_site.build()
    index = new_site.open()
    case, bob = index.cases.new("a"), index.search(toy.crop(BOB))[0].appearance
    case.mark(bob, "confirmed")
    assert case.query().confirmed == (bob,)


@pytest.mark.parametrize("name", ["Lost child", "=1; '\" <b>子%", "x" * limits.CASE_NAME_LENGTH, "a\udcffb"])
def test_a_name_that_is_taken_gets_a_number_and_can_be_found(index, name):
    first, second = index.cases.new(name), index.cases.new(name)
    assert second.name.endswith(" (2)")
    assert (index.cases.named(name).id, index.cases.named(second.name).id) == (first.id, second.id)
    with pytest.raises(MosError, match="already a case"):
        second.rename(name)
    second.rename("Found")
    assert second.name == "Found"


def test_mistakes_change_nothing(index):
    case = index.cases.new("a")
    for mistake, words in [
        (lambda: case.rename(" "), "needs a name"),
        (lambda: index.cases.new("x" * (limits.CASE_NAME_LENGTH + 1)), "needs a name"),
        (lambda: index.cases.named("b"), "no case named"),
        (lambda: case.mark(999, "confirmed"), "no appearance 999"),
        (lambda: case.add_crop(b"noise"), "crop cannot be read"),
    ]:
        with pytest.raises(MosError, match=words):
            mistake()
    assert (list(index.cases.all()), case.query()) == (["a"], Query())


def test_a_deleted_case_is_not_confused_with_a_later_one(index):
    case = index.cases.new("a")
    case.mark(1, "confirmed")
    case.delete()
    assert index.cases.named("a", create=True).query() == Query()
    for use in (case.query, lambda: case.mark(1, "confirmed")):
        with pytest.raises(MosError, match="was deleted"):
            use()


def test_what_is_deleted_is_left_in_no_file(index):
    def held(content):
        return any(content in path.read_bytes() for path in index.folder.glob("index.sqlite*"))

    case = index.cases.new("Green anorak")
    first, second = (index.crop_of(toy.crop(toy.EVE, height)) for height in (70, 110))
    for crop in (first, second):
        case.add_crop(crop)
    assert all(map(held, (first, second, b"Green anorak")))
    case.remove_crop(first)
    assert not held(first)
    case.delete()
    assert not any(map(held, (second, b"Green anorak")))
