"""Listing the pictures and recordings of a gallery."""

import errno
import os
import stat
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path

from index.media.pictures import PICTURE_SUFFIXES
from index.media.recordings import RECORDING_SUFFIXES
from mos_model.errors import MosError

INDEX_MARK = "index.sqlite"
# What operating systems and file servers leave behind; hidden names are passed over too.
JUNK_NAMES = frozenset(
    {"thumbs.db", "ehthumbs.db", "desktop.ini", "@eadir", "__macosx", "lost+found", "system volume information"}
    | {"$recycle.bin", "#recycle", "@recycle", "#snapshot", "@recently-snapshot"}
)
SIDECAR_SUFFIXES = frozenset(
    {".xmp", ".aae", ".thm", ".lrv", ".srt", ".vtt", ".smi", ".idx", ".json", ".xml", ".txt", ".nfo", ".md5", ".sha256"}
)


@dataclass(frozen=True, slots=True)
class GalleryFile:
    path: str  # relative to the gallery, with /
    size: int
    mtime_ns: int
    recording: bool


@dataclass
class Listing:
    files: list[GalleryFile] = field(default_factory=list)  # in the order of their paths
    unknown: int = 0  # files of other kinds, without junk and sidecars
    problems: list[tuple[str, str]] = field(default_factory=list)  # path and cause


def scan(gallery: Path, skip: Path) -> Listing:
    """Everything under `gallery` but the folder `skip`. A folder that has several names is listed once."""
    listing = Listing()
    seen = {os.path.realpath(skip)} - {os.path.realpath(gallery)}
    above = {str(parent) for parent in gallery.resolve().parents}  # a link to one of these is a loop too
    folders = deque([(str(gallery), "")])
    while folders:
        folder, prefix = folders.popleft()
        real = os.path.realpath(folder)
        if real in seen or real in above:
            continue
        seen.add(real)
        try:
            with os.scandir(folder) as found:
                entries = sorted(found, key=lambda entry: entry.name)
        except OSError as error:
            if not prefix:
                raise MosError(f"The gallery {gallery} cannot be read: {error.strerror}. Check the path.") from error
            listing.problems.append((prefix[:-1], str(error.strerror)))
            continue
        if prefix and any(entry.name == INDEX_MARK for entry in entries):
            continue
        for entry in entries:
            if _add(listing, entry, prefix + entry.name):
                # Links wait until last, so that a folder is listed under its own name.
                (folders.append if entry.is_symlink() else folders.appendleft)((entry.path, f"{prefix}{entry.name}/"))
    listing.files.sort(key=lambda file: file.path)
    listing.problems.sort()
    return listing


def _add(listing: Listing, entry: os.DirEntry[str], path: str) -> bool:
    """Enter a file or a problem in the listing. True if the entry is a folder to look into."""
    name = entry.name.lower()
    if name.startswith(".") or name in JUNK_NAMES:
        return False
    printable = os.fsencode(path).decode(errors="backslashreplace")
    try:
        status = entry.stat()
    except OSError as error:
        if error.errno != errno.ELOOP:
            listing.problems.append((printable, str(error.strerror)))
        return False
    folder = stat.S_ISDIR(status.st_mode)
    suffix = name[name.rfind(".") :]
    media = suffix in PICTURE_SUFFIXES or suffix in RECORDING_SUFFIXES
    if not (folder or stat.S_ISREG(status.st_mode)):
        return False
    if not (folder or media):
        listing.unknown += suffix not in SIDECAR_SUFFIXES
        return False
    if printable != path:
        listing.problems.append((printable, "its name is not valid UTF-8; rename it"))
        return False
    if not folder:
        listing.files.append(GalleryFile(path, status.st_size, status.st_mtime_ns, suffix in RECORDING_SUFFIXES))
    return folder
