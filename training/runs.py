"""A run's folder, which belongs to one command."""

import json
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from mos_model.errors import MosError
from mos_model.files import PARTIALS, private_folder, remove_partials, replacing

SETTINGS_NAME, LOCK_NAME = "run.json", ".lock"


def under_torchrun() -> bool:
    """Whether this is one of several processes that it started."""
    return "TORCHELASTIC_RUN_ID" in os.environ and int(os.environ["WORLD_SIZE"]) > 1


def claim(folder: Path, settings: dict[str, Any]) -> AbstractContextManager[None]:
    """`hold`, for a run whose clusters, labels or memories cannot be shared between processes."""
    if under_torchrun():
        raise MosError("Only training.train runs in several processes. Start this command without torchrun.")
    return hold(folder, settings)


@contextmanager
def hold(folder: Path, settings: dict[str, Any]) -> Iterator[None]:
    """Hold a folder that is new, empty, or that of an earlier run with the same `settings`."""
    record = folder / SETTINGS_NAME
    if folder.exists() and not record.exists() and set(folder.iterdir()) - {folder / LOCK_NAME, *folder.glob(PARTIALS)}:
        raise MosError(f"{folder} holds other files. Name a new or empty folder with --out.")
    private_folder(folder)
    try:
        with FileLock(folder / LOCK_NAME, blocking=False):
            remove_partials(folder)
            if any(folder.glob("*.safetensors")):
                _check_same(record, settings)
            with replacing(record) as partial:
                partial.write_text(json.dumps(settings, indent=2))
            yield
    except Timeout as error:
        raise MosError(f"Another run is training into {folder}. Wait for it, or name another --out.") from error


def _check_same(record: Path, settings: dict[str, Any]) -> None:
    try:
        stored = json.loads(record.read_bytes())
    except ValueError as error:
        raise MosError(f"{record} is damaged. Name another --out.") from error
    if changed := [f"--{name}" for name, value in settings.items() if stored.get(name) != value]:
        raise MosError(
            f"{record.parent} holds a run with another {', '.join(changed)} (see {record.name}). "
            "Repeat its command to resume it, or name another --out."
        )
