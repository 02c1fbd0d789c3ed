import os
import sys

import pytest

from index.gallery import GalleryFile, Listing, scan
from mos_model.errors import MosError

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs links, pipes and names of any bytes")


def make(gallery, *paths):
    for path in paths:
        (gallery / path).parent.mkdir(parents=True, exist_ok=True)
        (gallery / path).write_bytes(b"abc")


def listed(gallery):
    listing = scan(gallery, gallery / "own index")
    return [file.path for file in listing.files], listing.unknown, listing.problems


def test_files_come_in_order_with_their_size_time_and_kind(tmp_path):
    paths = ["=é 門 %#'.JPG", "cam/day/a.264", "z.heic"]
    make(tmp_path, *paths)
    for path in paths:
        os.utime(tmp_path / path, ns=(0, 5 * 10**9))
    files = [GalleryFile(path, 3, 5 * 10**9, path.endswith(".264")) for path in paths]
    assert scan(tmp_path, tmp_path / "absent") == Listing(files, 0, [])


def test_junk_sidecars_and_indexes_are_passed_over_and_the_rest_is_counted(tmp_path):
    make(tmp_path, "a.jpg", "._a.jpg", ".DS_Store", "Thumbs.db", "@eaDir/a.jpg/thumb.jpg", ".Trash/b.jpg", "a.XMP")
    make(tmp_path, "own index/c.jpg", "old/index.sqlite", "old/crops/d.jpg", "notes.pdf", "cam/player.exe")
    assert listed(tmp_path) == (["a.jpg"], 2, [])


def test_a_gallery_that_is_its_own_index_folder_is_listed(tmp_path):
    make(tmp_path, "a.jpg", "index.sqlite")
    assert [file.path for file in scan(tmp_path, tmp_path).files] == ["a.jpg"]


@linux_only
def test_links_are_followed_but_not_round_a_loop(tmp_path):
    make(tmp_path, "gallery/cam/a.jpg", "drive/b.jpg", "private.jpg")
    gallery = tmp_path / "gallery"
    links = {"cam/loop": "..", "up": "..", "alias": "cam", "yard": "../drive", "twin.jpg": "cam/a.jpg", "self": "self"}
    for name, target in links.items():
        (gallery / name).symlink_to(target)
    assert listed(gallery) == (["cam/a.jpg", "twin.jpg", "yard/b.jpg"], 0, [])


@linux_only
def test_pipes_are_passed_over_and_what_cannot_be_read_is_reported(tmp_path):
    os.mkfifo(tmp_path / "pipe.mp4")
    (tmp_path / "unplugged").symlink_to("absent")
    make(tmp_path, os.fsdecode(b"caf\xe9.jpg"))
    problems = [(r"caf\xe9.jpg", "its name is not valid UTF-8; rename it"), ("unplugged", "No such file or directory")]
    assert listed(tmp_path) == ([], 0, problems)


def test_an_unreadable_folder_costs_only_itself(tmp_path, monkeypatch):
    make(tmp_path, "locked/a.jpg", "open/b.jpg")
    scandir = os.scandir

    def refusing(folder):
        if folder.endswith("locked"):  # permissions would not stop root
            raise PermissionError(13, "Permission denied")
        return scandir(folder)

    monkeypatch.setattr(os, "scandir", refusing)
    assert listed(tmp_path) == (["open/b.jpg"], 0, [("locked", "Permission denied")])


def test_a_missing_gallery_is_not_an_empty_one(tmp_path):
    with pytest.raises(MosError, match="cannot be read: No such file"):
        listed(tmp_path / "absent")
