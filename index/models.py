"""An index's copies of its models: the one that made its vectors, and the one before the last switch."""

import hashlib
import shutil
from pathlib import Path
from typing import Any

from export.manifest import GRAPHS, Manifest, is_bundle
from mos_model.errors import MosError
from mos_model.files import remove_partials, replacing

BUNDLE_NAME, DIGITS = "bundle", 16
KEPT = ("fingerprint", "former_model")
"""Their keys in the index's meta."""


def copy_folder(index: Path, meta: dict[str, Any], fingerprint: str) -> Path:
    """Where a model's copy belongs. No copy ever moves, so a switch needs only its one transaction."""
    if fingerprint == meta.get("first_model", meta["fingerprint"]):
        return index / BUNDLE_NAME
    return index / f"{BUNDLE_NAME}-{hashlib.sha256(fingerprint.encode()).hexdigest()[:DIGITS]}"


def kept_copy(index: Path, meta: dict[str, Any], key: str) -> Path | None:
    """Of one of `KEPT`, unless it is lost."""
    if key not in meta or not is_bundle(folder := copy_folder(index, meta, meta[key])):
        return None
    return folder if Manifest.read(folder).fingerprint == meta[key] else None


def own_copy(index: Path, meta: dict[str, Any]) -> Path:
    if not (folder := kept_copy(index, meta, "fingerprint")):
        raise MosError(f"The index {index} has lost its model. Name that model with --model.")
    return folder


def remove_other_copies(index: Path, meta: dict[str, Any]) -> None:
    kept = {copy_folder(index, meta, meta[key]) for key in KEPT if key in meta}
    for folder in {*index.glob(BUNDLE_NAME), *index.glob(f"{BUNDLE_NAME}-{'[0-9a-f]' * DIGITS}")} - kept:
        shutil.rmtree(folder)


def copy_bundle(source: Path, target: Path) -> None:
    manifest = Manifest.read(source)
    target.mkdir(exist_ok=True)
    remove_partials(target)
    for graph in GRAPHS:
        with replacing(manifest.graph_path(target, graph)) as partial:
            partial.write_bytes(manifest.checked_path(source, graph).read_bytes())
    manifest.write(target)
