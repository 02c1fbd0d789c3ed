"""Fixtures for all tests. `toy` is imported inside them, since the CUDA tests run without the index's packages."""

import shutil

import pytest


@pytest.fixture(scope="session", autouse=True)
def _private_folders(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MOS_SEARCH_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("MOS_SEARCH_CONFIG", str(tmp_path_factory.mktemp("config")))
        yield


@pytest.fixture
def quick_hashing(monkeypatch):
    """Passwords are hashed at the least cost."""
    from argon2 import PasswordHasher, profiles

    monkeypatch.setattr("index.accounts.HASHER", PasswordHasher.from_parameters(profiles.CHEAPEST))


@pytest.fixture(scope="session")
def toy_model(tmp_path_factory):
    """The toy bundle's folder."""
    from tests import toy

    return toy.write_bundle(tmp_path_factory.mktemp("toy") / "model")


@pytest.fixture(scope="session")
def toy_site(tmp_path_factory, toy_model):
    """A `ToySite` with `toy.write_gallery` indexed. All tests share it, so none may change it or open a case in it."""
    from tests import toy

    folder = tmp_path_factory.mktemp("site")
    site = toy.ToySite(toy.write_gallery(folder / "gallery"), folder / "index", toy_model)
    site.build()
    shutil.copytree(site.index, folder / "as-built")  # searches add to the shared one's audit log
    return site


@pytest.fixture
def new_site(tmp_path, toy_model):
    """A `ToySite` with an empty gallery and no index yet."""
    from tests import toy

    (tmp_path / "gallery").mkdir()
    return toy.ToySite(tmp_path / "gallery", tmp_path / "index", toy_model)


@pytest.fixture
def own_site(new_site, toy_site):
    """A copy of `toy_site` that the test may change."""
    shutil.copytree(toy_site.gallery, new_site.gallery, dirs_exist_ok=True)
    shutil.copytree(toy_site.index.with_name("as-built"), new_site.index)
    new_site.build()  # tells the index where its gallery now is
    return new_site
