"""A TorchScript bundle is a program. It runs only if this user has named it, which is recorded outside every index."""

import os
import shlex
from pathlib import Path

from platformdirs import user_config_path

from export.manifest import GRAPHS, Manifest
from mos_model.errors import MosError
from mos_model.files import private_folder


def trust_folder() -> Path:
    """It holds one empty file for each trusted graph, named by its SHA-256."""
    return Path(os.environ.get("MOS_SEARCH_CONFIG") or user_config_path("mos-search")) / "trusted"


def trust(folder: Path) -> bool:
    """For a bundle that the user named. False if it is not a program, and so needs no trust."""
    manifest = Manifest.read(folder)
    if manifest.runtime == "onnx":
        return False
    for graph in GRAPHS:
        manifest.checked_path(folder, graph)
    private_folder(trust_folder())
    for graph in GRAPHS:
        (trust_folder() / manifest.sha256[graph]).touch()
    return True


def check_trusted(folder: Path, manifest: Manifest) -> None:
    """The caller checks that the graphs are those that the manifest names."""
    if manifest.runtime != "onnx" and not {path.name for path in trust_folder().glob("*")}.issuperset(
        manifest.sha256.values()
    ):
        raise MosError(
            f"{folder} is a TorchScript bundle, which can run any code, and you have not trusted it. If you trust its "
            f"maker, run: python -m index.manage trust --model {shlex.quote(str(folder.absolute()))}"
        )
