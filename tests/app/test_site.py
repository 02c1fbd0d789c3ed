import shutil

from app import site
from tests import toy
from tests.app.client import ask


def test_examples_are_offered_only_with_the_sample_gallery(serve, own_site, monkeypatch):
    assert ask(serve(own_site.open()), "/api/examples").json() == {"examples": []}

    shutil.copytree(site.SAMPLE / "queries", own_site.gallery.with_name("queries"))
    monkeypatch.setattr(site, "SAMPLE", own_site.gallery.parent.resolve())
    examples = ask(serve(own_site.open()), "/api/examples").json()["examples"]
    assert "several people" in [example["name"] for example in examples]


def test_times_carry_the_sites_offset_and_cameras_their_given_names(address, own_site):
    (own_site.index / "site.toml").write_text('zone = "Asia/Kolkata"\n[cameras.lifts]\nname = "By the lifts"\n')
    facts = ask(address, "/api/site").json()
    assert (facts["cameras"], facts["first"]) == (["By the lifts", "entrance"], "2024-10-01T14:00:00.000+05:30")
    seen = ask(address, "/api/browse?when=14:10&camera=By+the+lifts").json()["appearances"]
    assert [found["path"] for found in seen] == [toy.LIFTS, toy.LIFTS]
