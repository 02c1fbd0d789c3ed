"""Hashing a file, keeping a folder private, and writing a file so that nobody ever meets half of it."""

import glob
import hashlib
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

BLOCK = 1 << 20
PARTIALS = ".*.partial.*"


def config_folder() -> Path:
    """What this user has on record, outside every index."""
    from platformdirs import user_config_path  # training on crops does without it

    return Path(os.environ.get("MOS_SEARCH_CONFIG") or user_config_path("mos-search"))


def private_folder(folder: Path) -> None:
    """Make it if need be, and close it to all but its owner. Another's, or one shared like /tmp, is left as it is."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    status = folder.stat()
    if os.name == "posix" and status.st_uid == os.getuid() and not status.st_mode & stat.S_ISVTX:
        with suppress(PermissionError):  # a file system without modes
            folder.chmod(0o700)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path that takes the place of `path` if the block ends without an error."""
    partial = path.with_name(f".{os.getpid()}.partial.{path.name}")
    try:
        with naming(path):
            yield partial
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def remove_partials(folder: Path) -> None:
    """Remove what killed processes left of `replacing`. The caller must be the folder's only writer."""
    for partial in folder.glob(PARTIALS):
        partial.unlink()


@contextmanager
def scratch_beside(path: Path) -> Iterator[Path]:
    """A private folder in which to make what will be renamed to `path`. One that a killed process left is removed."""
    prefix = f".{path.name}.scratch-"
    path.parent.mkdir(parents=True, exist_ok=True)
    for left in path.parent.glob(f"{glob.escape(prefix)}*"):
        shutil.rmtree(left)
    with naming(path), tempfile.TemporaryDirectory(prefix=prefix, dir=path.parent) as scratch:
        yield Path(scratch)


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """A write that fails, as on a full disk, does not say where. This puts it down to `path`."""
    try:
        yield
    except OSError as error:
        if error.strerror and not error.filename:
            error.filename = str(path)
        raise


def sha256(path: Path, first: int | None = None) -> str:
    """Of the whole file, or of its `first` bytes."""
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(BLOCK if first is None else min(BLOCK, first - file.tell())):
            digest.update(block)
    return digest.hexdigest()
