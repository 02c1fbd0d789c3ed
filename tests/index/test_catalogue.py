import itertools

import numpy as np
import pytest

from export.manifest import Manifest
from index.records import stored_vectors
from index.store import Store
from mos_model import strangers
from tests import toy


def caught_up(site):
    with site.open()._view.current() as view:
        return view.catalogue


def test_ids_that_are_not_searchable_are_passed_over(toy_site):
    catalogue = caught_up(toy_site)
    (rejected,) = {seen.appearance for seen in toy_site.open().sightings(rejected=True) if seen.rejected}
    wanted = (999, rejected, rejected + 1, -1, 0, 9)
    assert catalogue.searchable(wanted).tolist() == [rejected + 1, 9]


def test_a_site_with_few_pairs_keeps_the_model_s_calibration(toy_site):
    assert caught_up(toy_site).strangers == Manifest.read(toy_site.model).strangers


def test_where_all_wear_one_uniform_no_hit_is_strong(new_site, monkeypatch):
    monkeypatch.setattr(strangers, "FEWEST_PAIRS", 20)
    crowd = [toy.ANN] * 5 + [toy.BOB, toy.LOOKALIKE]
    toy.write_picture(
        new_site.gallery / "a.png", toy.scene(*((p, toy.box_at(5 + 45 * n)) for n, p in enumerate(crowd)))
    )
    new_site.build()
    catalogue = caught_up(new_site)
    with Store(new_site.index).reading() as db:
        scores = [a @ b for a, b in itertools.combinations(stored_vectors(db, np.arange(1, 8), 14), 2)]
    expected = Manifest.read(new_site.model).strangers.on_site(np.array(scores))
    assert vars(catalogue.strangers) == pytest.approx(vars(expected), rel=0.05)
    hit = new_site.open().search(toy.crop(toy.ANN))[0]
    assert hit.score > 0.99
    assert hit.strength != "strong"
