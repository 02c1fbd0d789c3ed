"""A TorchScript bundle is a program. It runs only if this user has named it, which is recorded outside every index."""

import shlex
from pathlib import Path

from export.manifest import GRAPHS, Manifest
from mos_model.errors import MosError
from mos_model.files import config_folder, private_folder


def trust_folder() -> Path:
    """It holds one empty file for each trusted graph, named by its SHA-256."""
    return config_folder() / "trusted"


def trust(folder: Path) -> bool:
    """For a bundle that the user named. False if it is not a program, and so needs no trust."""
    manifest = Manifest.read(folder)
    if manifest.runtime == "onnx":
        return False
    for graph in GRAPHS:
        manifest.checked_path(folder, graph)
    private_folder(config_folder())
    private_folder(trust_folder())
    for graph in GRAPHS:
        (trust_folder() / manifest.sha256[graph]).touch()
    return True


def check_trusted(folder: Path, manifest: Manifest) -> None:
    """The caller checks that the graphs are those that the manifest names."""
    if manifest.runtime == "onnx":
        return
    if set(manifest.sha256.values()) - {path.name for path in trust_folder().glob("*")}:
        raise MosError(
            f"{folder} is a TorchScript bundle, which can run any code, and you have not trusted it. If you trust its "
            f"maker, run: python -m index.manage trust --model {shlex.quote(str(folder.absolute()))}"
        )
