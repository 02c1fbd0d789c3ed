import pytest

from index import Query
from tests import toy
from tests.toy import ANN, LOOKALIKE, Walk, box_at

POSTER = box_at(250)


@pytest.fixture(scope="module")
def index(tmp_path_factory, toy_model):
    """A poster of ANN in nine stills and a recording. All else is another place, camera or look, or it moves."""
    folder = tmp_path_factory.mktemp("poster")
    site = toy.ToySite(folder / "gallery", folder / "index", toy_model)
    figures = {f"hall/poster{number}.png": (ANN, POSTER) for number in range(9)}
    figures |= {"hall/left.png": (ANN, box_at(20)), "yard/a.png": (ANN, POSTER), "hall/other.png": (LOOKALIKE, POSTER)}
    for path, figure in figures.items():
        toy.write_picture(site.gallery / path, toy.scene(figure))
    toy.write_walks(site.gallery / "hall/poster.mp4", [Walk(ANN, 0, 2, 250, 250)], 2)
    toy.write_walks(site.gallery / "hall/walk.mp4", [Walk(ANN, 0, 2, 250, 100)], 2)
    site.build()
    return site.open()


def paths(card):
    return sorted(hit.path for hit in (card.hit, *card.repeats))


def test_what_never_moves_fills_one_card_and_nothing_is_dropped(index):
    cards = index.cards(toy.crop(ANN))
    posters = ["hall/poster.mp4", *(f"hall/poster{number}.png" for number in range(9))]
    others = ["hall/left.png"], ["hall/other.png"], ["hall/walk.mp4"], ["yard/a.png"]
    assert sorted(map(paths, cards)) == sorted([posters, *others])
    assert [card.hit.rank for card in cards] == sorted(card.hit.rank for card in cards)
    assert all(card.hit.rank < hit.rank for card in cards for hit in card.repeats)


@pytest.mark.parametrize("count", [1, 3, 5])
def test_a_full_page_of_cards_comes_back(index, count):
    assert len(index.cards(toy.crop(ANN), count)) == count


def test_a_confirmed_hit_keeps_its_own_card(index):
    chosen = next(hit for hit in index.search(toy.crop(ANN)) if hit.path == "hall/poster4.png")
    assert ["hall/poster4.png"] in map(paths, index.cards(Query(confirmed=(chosen.appearance,))))


def test_whole_pictures_are_never_grouped(new_site):
    for number in range(3):
        toy.write_picture(new_site.gallery / f"{number}.png", toy.crop(ANN))
    new_site.build(crops=True)
    assert len(new_site.open().cards(toy.crop(ANN))) == 3


def test_a_posters_repeats_do_not_push_other_hits_off_the_route(index, monkeypatch):
    strong = [hit.path for hit in index.search(toy.crop(ANN)) if hit.strength == "strong"]
    monkeypatch.setattr("index.reader.ROUTE_HITS", 5)
    assert len(strong) > 5
    assert sorted(hit.path for lane in index.route(toy.crop(ANN)).lanes.values() for hit in lane) == sorted(strong)
