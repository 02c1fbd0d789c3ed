"""The runtime: a bundle finds the people in scenes, and embeds crops."""

import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Protocol

import numpy as np

from export import one_pass, passes
from export.manifest import Graph, Manifest, Runtime
from export.trust import check_trusted
from mos_model import boxes
from mos_model.command import Device
from mos_model.config import PAPER
from mos_model.resizing import resize

CPU_BATCH, GPU_BATCH = 16, 256


class Runner(Protocol):
    on_gpu: bool

    def __call__(self, pixels: np.ndarray) -> list[np.ndarray]: ...


def open_runner(path: Path, runtime: Runtime, device: Device, threads: int) -> Runner:
    """Each runtime is imported only when it is needed: torch's import alone costs more than a search."""
    if runtime == "onnx":
        from export.onnx_runner import OnnxRunner

        return OnnxRunner(path, device, threads)
    from export.torch_runner import TorchRunner

    return TorchRunner(path, device, threads)


class Bundle:
    """Pictures are (height, width, 3) RGB bytes. Safe to share between threads; each graph loads at its first use."""

    def __init__(self, manifest: Manifest, load: Callable[[Graph], Runner]) -> None:
        self.manifest = manifest
        self._load, self._runners, self._lock = load, dict[Graph, Runner](), threading.Lock()

    @classmethod
    def open(cls, folder: Path, device: Device = "auto", threads: int = 0) -> "Bundle":
        """`threads` is for each call, and zero means all cores."""
        manifest = Manifest.read(folder)

        def load(graph: Graph) -> Runner:
            check_trusted(folder, manifest)
            if (manifest.preset, manifest.runtime) == (PAPER, "torchscript"):
                import torchvision  # noqa: F401 (it registers RoIAlign and the suppression)
            return open_runner(manifest.checked_path(folder, graph), manifest.runtime, device, threads)

        return cls(manifest, load)

    def runner(self, graph: Graph) -> Runner:
        with self._lock:
            if graph not in self._runners:
                self._runners[graph] = self._load(graph)
            return self._runners[graph]

    def running_on(self) -> str:
        """What the bundle really got, which for `auto` may not be the GPU."""
        runtime = "ONNX Runtime" if self.manifest.runtime == "onnx" else "PyTorch"
        return f"{runtime} on {'CUDA' if self.runner('embedder').on_gpu else 'the CPU'}"

    def find_people(self, scene: np.ndarray, min_height: float | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Boxes and confidences, the most confident first. `min_height` is in pixels; by default 5% of the scene."""
        min_height = min_height or passes.default_min_height(*scene.shape[:2])
        way = one_pass if self.manifest.preset == PAPER else passes
        return way.find_people(self.runner("proposer"), scene, min_height, self.manifest.window)

    def embed(self, crops: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Unit vectors, (n, dimensions), and the detection mixture's margins, (n,): negative is not a person."""
        manifest, runner = self.manifest, self.runner("embedder")
        vectors, margins = np.empty((len(crops), manifest.dimensions), np.float32), np.empty(len(crops), np.float32)
        batch = GPU_BATCH if runner.on_gpu else CPU_BATCH
        for start in range(0, len(crops), batch):
            rows = slice(start, start + batch)
            pixels = np.stack([resize(crop, manifest.crop_width, manifest.crop_height) for crop in crops[rows]])
            vectors[rows], margins[rows] = runner(pixels)
        return vectors, margins

    def searchable(self, scene: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For scoring a model: the boxes, confidences and vectors of the people that it accepts in a scene."""
        found, confidences = self.find_people(scene)
        vectors, margins = self.embed([boxes.cut(scene, box) for box in found])
        return found[margins >= 0], confidences[margins >= 0], vectors[margins >= 0]

    def embed_box(self, scene: np.ndarray, box: np.ndarray) -> np.ndarray:
        """For scoring a model: the vector of a query that is marked in its scene."""
        return self.embed([boxes.cut(scene, box)])[0][0]
