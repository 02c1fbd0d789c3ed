"""Opening an index for a build: one writer, one gallery, one model."""

import math
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout

from export.bundle import Bundle
from export.cache import bundle_folder, model_fingerprint
from index import limits
from index.adaptations import inherit_erasures
from index.models import BUNDLE_NAME, copy_bundle, own_copy
from index.site import SETTINGS_NAME, Site, write_template
from index.store import DATABASE_NAME, Store, announce, set_meta
from mos_model import STARTER
from mos_model.command import Device
from mos_model.errors import MosError
from mos_model.files import naming, private_folder, remove_partials, sha256

DEFAULT_FPS = 3.0
LOCK_NAME, WRITER_NAME = "build.lock", "build.writer"
FILES_COMPARED = 9

MinHeight = float | Literal["auto"] | None
"""Pixels, the default share of a scene's height, or what the index has."""


def model_folder(store: Store, model: Path | None) -> Path:
    """The index's own bundle, or `model` if that is the same model in another form."""
    if model is None:
        return own_copy(store.folder, store.meta())
    _check_model(store, model)
    return bundle_folder(model)


def _check_model(store: Store, model: Path) -> None:
    if model_fingerprint(model) != store.meta()["fingerprint"]:
        raise MosError(
            f"The index {store.folder} was made with another model than {model}. "
            "Leave out --model, or move the index to that model with `python -m index.manage switch`."
        )


@contextmanager
def open_for_build(
    gallery: Path,
    folder: Path,
    model: Path | None,
    fps: float | None,
    min_height: MinHeight,
    crops: bool,
    device: Device,
    threads: int,
) -> Iterator[tuple[Store, Bundle]]:
    """Everything is checked before anything is written. An option left out stays as the index has it."""
    if not gallery.is_dir():
        cause = "is a file" if gallery.exists() else "does not exist"
        raise MosError(f"The gallery {gallery} {cause}. Name a folder of pictures or recordings.")
    if fps is not None and not 0 < fps < math.inf:
        raise MosError("--fps must be a number above zero.")
    if min_height is not None and min_height != "auto" and not limits.MIN_HEIGHT_PX <= min_height < math.inf:
        raise MosError(f"--min-height must be at least {limits.MIN_HEIGHT_PX} pixels.")
    gallery = gallery.resolve()
    if (folder / DATABASE_NAME).exists():
        source = model_folder(_checked(Store(folder), gallery, crops), model)
    else:
        _check_free(folder)
        source = bundle_folder(model or STARTER)
    bundle = Bundle.open(source, device, threads)
    bundle.runner("embedder")  # refuses a device that is not there
    Site.load(folder)  # without its settings, the site's age limit would go unheeded

    private_folder(folder)
    with sole_writer(folder):
        if not (folder / DATABASE_NAME).exists():
            copy_bundle(source, folder / BUNDLE_NAME)
            write_template(folder)
            identity = {"gallery": str(gallery), "fingerprint": bundle.manifest.fingerprint, "crops": crops}
            Store.create(folder, **identity, fps=DEFAULT_FPS, min_height=None)
        store = _checked(Store(folder), gallery, crops)  # again: another build may have made it meanwhile
        _check_model(store, source)
        inherit_erasures(store)
        given = {
            name: None if value == "auto" else float(value)
            for name, value in {"fps": fps, "min_height": min_height}.items()
            if value
        }
        with store.writing() as db:
            set_meta(db, gallery=str(gallery), **given)
            announce(db, rewritten=False)
        yield store, bundle


def _check_free(folder: Path) -> None:
    """A first build that was stopped may have left files, and the settings may have been written ahead."""
    if folder.is_file():
        raise MosError(f"{folder} is a file. Give --index a new or empty folder.")
    names = {path.name for path in folder.glob("[!.]*")}
    if WRITER_NAME not in names and names - {SETTINGS_NAME, LOCK_NAME}:
        raise MosError(f"{folder} holds other files and no index. Give --index a new or empty folder.")


def _checked(store: Store, gallery: Path, crops: bool) -> Store:
    meta = store.meta()
    if Path(meta["gallery"]) != gallery and not _same_files(store, gallery):
        raise MosError(
            f"The index {store.folder} belongs to the gallery {meta['gallery']}. Use a new --index for this one."
        )
    if crops and not meta["crops"]:
        raise MosError(f"The index {store.folder} holds scenes. Use a new --index for --crops.")
    return store


def _same_files(store: Store, gallery: Path) -> bool:
    """Whether most of the index's files are in `gallery`, and most of a few of them hold what they held."""
    with store.reading() as db:
        indexed = db.execute("SELECT * FROM files WHERE sha256 NOT NULL ORDER BY hashed_size").fetchall()
    if not indexed:
        return True
    rows = [row for row in indexed if not row["missing"]] or indexed  # the last build may have met an empty folder
    there = [row for row in rows if (gallery / row["path"]).is_file()]
    if len(there) <= len(rows) / 2:
        return False
    compared = there[:: -(-len(there) // FILES_COMPARED)]
    return sum(sha256(gallery / r["path"], r["hashed_size"]) == r["sha256"] for r in compared) > len(compared) / 2


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """The operating system drops the lock when its holder dies, so none goes stale."""
    lock = FileLock(folder / LOCK_NAME, timeout=0)
    try:
        lock.acquire()
    except Timeout:
        writer = "another process"
        with suppress(OSError):
            writer = (folder / WRITER_NAME).read_text()
        raise MosError(f"The index {folder} is being built by {writer}. Wait for it, or stop it.") from None
    try:
        with naming(folder):
            (folder / WRITER_NAME).write_text(f"process {os.getpid()} on {socket.gethostname()}")
            remove_partials(folder)
            yield
    finally:
        lock.release()
