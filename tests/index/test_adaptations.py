import pytest

from index import MosError, expire_index, forget
from index.adaptations import adapting
from index.pruning import prune_index
from tests import toy
from tests.index.remains import pieces_of, remains

COPIES = ("index", "state")


def adapt(site, out):
    """What a run leaves. Returns the paths that it drew on."""
    with adapting(site.gallery, out, COPIES):
        (copy := toy.ToySite(site.gallery, out / "index", site.model)).build()
        for name in ("state", ".7.partial.state"):
            (out / name).write_bytes(
                b"".join(copy.open().crops(seen.appearance)[0] for seen in copy.open().sightings())
            )
        (out / "weights").write_text("adapted")
    return {seen.path for seen in copy.open().sightings()}


@pytest.mark.parametrize(
    ("erase", "left"),
    [
        (lambda index: forget(index, files=[toy.ENTRANCE, toy.LIFTS], delete=True), {toy.GROUP, toy.ALONE}),
        (lambda index: expire_index(index, days=30, delete=True), set()),
    ],
)
def test_an_erasure_reaches_an_earlier_run_and_a_later_one_heeds_it(own_site, tmp_path, erase, left):
    pieces, run = pieces_of(own_site.index, "recording"), tmp_path / "run"
    adapt(own_site, run)
    assert remains(pieces, run) != []
    assert erase(own_site.index).runs == (str(run),)
    assert (remains(pieces, run), (run / "weights").read_text()) == ([], "adapted")

    assert adapt(own_site, run) == left
    own_site.build()
    assert (remains(pieces, run), (run / "state").exists()) == ([], True)


def test_pruning_reaches_a_run(own_site, tmp_path):
    adapt(own_site, tmp_path / "run")
    (own_site.gallery / toy.ALONE).unlink()
    prune_index(own_site.index, delete=True)
    assert not (tmp_path / "run/state").exists()


def test_another_gallerys_run_is_left_alone(own_site, tmp_path):
    with adapting(tmp_path / "gallery-2", tmp_path / "run", COPIES):
        (tmp_path / "run/state").write_text("vectors")
    assert forget(own_site.index, files=[toy.LIFTS], delete=True).runs == ()
    assert (tmp_path / "run/state").exists()


def test_a_running_adaptation_is_named_and_cleared_once_it_has_stopped(own_site, tmp_path):
    with adapting(own_site.gallery, tmp_path / "run", COPIES):
        with pytest.raises(MosError, match=r"run is running with copies.*expire --delete"):
            forget(own_site.index, files=[toy.LIFTS], delete=True)
        (tmp_path / "run/state").write_text("vectors")
    expire_index(own_site.index, delete=True)
    assert not (tmp_path / "run/state").exists()
