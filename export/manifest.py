"""The bundle format: a folder with two graphs and a manifest."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from mos_model.errors import MosError, check_format
from mos_model.files import private_folder, sha256
from mos_model.strangers import StrangerTail

FORMAT_VERSION = 1
MANIFEST_NAME = "manifest.json"

Runtime = Literal["onnx", "torchscript"]
Graph = Literal["proposer", "embedder"]
GRAPHS: tuple[Graph, ...] = ("proposer", "embedder")
SUFFIXES = {"onnx": ".onnx", "torchscript": ".pt"}


@dataclass(frozen=True)
class Manifest:
    runtime: Runtime
    fingerprint: str
    preset: str
    domain: str
    routes: dict[str, dict[str, float]]
    """By task, the gate of each submodule, which is named by the head's blocks that it keeps."""
    crop_height: int
    crop_width: int
    dimensions: int
    window: int
    """The tallest person that one pass finds. For `paper`, the input size."""
    strangers: StrangerTail
    sha256: dict[str, str]
    """By graph."""

    def graph_path(self, folder: Path, graph: Graph) -> Path:
        return folder / (graph + SUFFIXES[self.runtime])

    def checked_path(self, folder: Path, graph: Graph) -> Path:
        path = self.graph_path(folder, graph)
        if path.resolve().parent != folder.resolve():
            raise MosError(f"{path} is a link to a file outside its bundle. Put the file itself there.")
        if not path.is_file() or sha256(path) != self.sha256.get(graph):
            raise MosError(f"{path} is missing or is not the file that its manifest names. Export the model again.")
        return path

    def write(self, folder: Path) -> None:
        """This makes the folder a bundle, which is private: a model may have learnt a site's people."""
        private_folder(folder)
        (folder / MANIFEST_NAME).write_text(json.dumps({"format": FORMAT_VERSION} | asdict(self), indent=2) + "\n")

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        try:
            stored = json.loads((folder / MANIFEST_NAME).read_bytes())
            check_format(f"The bundle {folder}", stored.pop("format"), FORMAT_VERSION)
            manifest = cls(**stored | {"strangers": StrangerTail(**stored["strangers"])})
            sizes = manifest.crop_height, manifest.crop_width, manifest.dimensions, manifest.window
            if manifest.runtime not in SUFFIXES or not all(type(n) is int and 0 < n <= 8192 for n in sizes):
                raise ValueError("a runtime or a size is not possible")
            if manifest.sha256.keys() != set(GRAPHS) or not all(isinstance(h, str) for h in manifest.sha256.values()):
                raise ValueError("it needs one hash for each graph")
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise MosError(f"{folder / MANIFEST_NAME} is not a whole manifest ({error}). Export again.") from error
        return manifest


def is_bundle(path: Path) -> bool:
    return (path / MANIFEST_NAME).is_file()
