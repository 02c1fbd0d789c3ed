"""From whatever `--model` names to a bundle. A checkpoint is exported once, into the user's cache."""

import logging
import os
import subprocess
import sys
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from export.manifest import FORMAT_VERSION, Manifest, is_bundle
from export.trust import trust
from mos_model.errors import MosError
from mos_model.files import private_folder
from mos_model.header import find_checkpoint, fingerprint

log = logging.getLogger(__name__)


def cache_folder() -> Path:
    return Path(os.environ.get("MOS_SEARCH_CACHE") or user_cache_path("mos-search"))


def model_fingerprint(model: Path) -> str:
    return Manifest.read(model).fingerprint if is_bundle(model) else fingerprint(find_checkpoint(model))


def bundle_folder(model: Path) -> Path:
    """`model` is a bundle, a checkpoint or a training folder that the user named. Naming a bundle trusts it."""
    if is_bundle(model):
        trust(model)
        return model
    checkpoint, cache = find_checkpoint(model).resolve(), cache_folder().resolve()
    folder = cache / f"bundle-{FORMAT_VERSION}-{fingerprint(checkpoint)}"
    private_folder(cache)
    with FileLock(folder.with_suffix(".lock")):
        if not is_bundle(folder):
            log.info("Exporting the model to ONNX. This happens once.")
            # In another process, so that this one never imports torch; and from the package's own folder, so that
            # nothing called `export` in the working directory is run in its place.
            command = [sys.executable, "-m", "export", str(checkpoint), "--out", str(folder)]
            done = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True, check=False)
            if done.returncode:
                raise MosError((done.stderr.strip() or "The export was killed. Try again.").splitlines()[-1])
    return folder
