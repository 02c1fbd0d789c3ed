import pytest

from mos_model.errors import MosError
from tests.training.data import search_sets as sets
from training.data.recognise import read_data, unlabelled_scenes
from training.data.records import UNKNOWN

LISTS = "annotation/test/train_test"


@pytest.fixture
def sysu(tmp_path):
    return sets.write_cuhk_sysu(tmp_path / "dataset")


def test_identities_attach_to_equal_boxes_and_empty_boxes_go(sysu):
    (data,) = read_data(sysu.parent)
    assert [scene.people.tolist() for scene in data.scenes] == [[0, 1, UNKNOWN], [1, 0]]
    assert data.scenes[0].boxes.tolist() == [list(sets.box(place)) for place in range(3)]
    assert [scene.people.tolist() for scene in data.test.scenes] == [[0, 1], [UNKNOWN, UNKNOWN, 0], [1], [UNKNOWN]]
    assert [(query.source.scene.name, query.person) for query in data.test.queries] == [("s3.jpg", 0), ("s5.jpg", 1)]
    assert len(data.train) == 4


def test_each_size_has_its_own_lists_with_their_repeats(sysu):
    standard, small = read_data(sysu)[0].test.protocols
    assert (standard.gallery_size, sets.listed(standard)) == (100, [([1, 2, 3], [1]), ([0, 0, 1], [0, 0])])
    assert (small.gallery_size, sets.listed(small)) == (50, [([1, 3], [1]), ([0, 3], [0])])
    assert next(iter(small.searches())).targets[0][1].tolist() == [list(sets.box(2))]


@pytest.mark.parametrize("order", [[1, 0], [0], [0, 1, 1]])
def test_another_size_must_ask_the_same_queries(sysu, order):
    sets.write_lists(sysu, 50, [sets.SYSU_LISTS[50][n] for n in order])
    with pytest.raises(MosError, match=r"TestG50\.mat has other queries"):
        sets.listed(read_data(sysu)[0].test.protocols[1])


def test_as_a_site_it_needs_only_the_names_of_the_test_pictures(sysu):
    for path in (sysu / "annotation/Images.mat", *(sysu / LISTS).iterdir()):
        path.unlink()
    assert [(scene.source.name, len(scene.boxes)) for scene in unlabelled_scenes(sysu)] == [
        (name, 0) for name in sets.SYSU_TRAIN
    ]


@pytest.mark.parametrize(
    "name", ["Image/SSM/s4.jpg", "annotation/Images.mat", "annotation/pool.mat", f"{LISTS}/Train.mat", "TestG100.mat"]
)
@pytest.mark.parametrize("kept", [None, 0, 0.8])
def test_a_file_that_is_lost_empty_or_cut_short_is_named(sysu, name, kept):
    (sysu / LISTS / "TestG50.mat").unlink()
    path = next(sysu.rglob(name))
    whole = path.read_bytes()
    path.unlink() if kept is None else path.write_bytes(whole[: int(kept * len(whole))])
    with pytest.raises(MosError) as refusal:
        read_data(sysu)
    assert str(path) in str(refusal.value)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (
            lambda f: sets.write_people(f, [[sets.entry("s3.jpg", 3)]]),
            "Train.mat lists s3.jpg, which is not a training",
        ),
        (lambda f: sets.write_people(f, [[("s2.jpg", sets.sized(2), 0)]]), "Train.mat has 1 of 1 labels wrong"),
        (lambda f: sets.write_lists(f, 100, [(3, "s3.jpg", ["s9.jpg"])]), "TestG100.mat lists 's9.jpg'"),
        (lambda f: sets.write_lists(f, 100, [(1, "s1.jpg", ["s3.jpg"])]), "s1.jpg, which is not a test"),
        (lambda f: sets.save_mat(f / "annotation/pool.mat", pool=sets.cells(["s9.jpg"])), "pool.mat lists s9.jpg"),
        (lambda f: sets.save_mat(f / LISTS / "TestG100.mat", other=1), "no variable TestG100"),
    ],
)
def test_files_that_disagree_are_refused(sysu, damage, message):
    damage(sysu)
    with pytest.raises(MosError, match=message):
        read_data(sysu)
