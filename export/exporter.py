"""Writing a bundle, and checking it against the eager model."""

import logging
import shutil
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import nn

from export.bundle import open_runner
from export.graphs import INPUT, OUTPUTS, DetectorGraph, EmbedderGraph, describe, graphs_of
from export.int8 import in_int8
from export.manifest import GRAPHS, MANIFEST_NAME, SUFFIXES, Graph, Manifest, Runtime, is_bundle
from mos_model.checkpoint import load_model
from mos_model.config import PAPER
from mos_model.errors import MosError
from mos_model.files import scratch_beside, sha256
from mos_model.header import find_checkpoint, fingerprint
from mos_model.resizing import resize

OPSET = 20
TOLERANCE = 2e-3
SCENES, ONE_SCENE = [(2, 96, 160), (1, 224, 128), (3, 32, 32)], [(1, 48, 64), (1, 107, 61), (1, 32, 32)]
"""The first is traced, and the others are compared."""
SAME_DETECTIONS = 0.75
INT8_COSINE, INT8_MARGIN = 0.98, 1.0
BUNDLE_NAMES = {MANIFEST_NAME, *(graph + suffix for graph in GRAPHS for suffix in SUFFIXES.values())}


def export_bundle(checkpoint: Path, out: Path, domain: str | None = None, runtime: Runtime = "onnx") -> Manifest:
    """Export a checkpoint or a training folder into `out`, which must be new, empty or an earlier bundle."""
    checkpoint, out = find_checkpoint(checkpoint), out.resolve()
    held = {path.name for path in out.iterdir()} if out.exists() else set()
    if held and not (is_bundle(out) and held <= BUNDLE_NAMES):
        raise MosError(f"{out} holds files that are not a bundle's. Export into a new or empty folder.")
    model = load_model(checkpoint).requires_grad_(False)
    number = model.config.domain_number(domain)
    manifest = describe(model, number, runtime, fingerprint(checkpoint, domain))
    ranges = model.activation_ranges.get(model.ranges_key(number), {})
    shapes: dict[Graph, list[tuple[int, int, int]]] = {
        "proposer": ONE_SCENE if manifest.preset == PAPER else SCENES,
        "embedder": [(n, manifest.crop_height, manifest.crop_width) for n in (2, 1, 5)],
    }

    with scratch_beside(out) as scratch:
        folder = scratch / "bundle"
        folder.mkdir()
        for graph, module in graphs_of(model, number).items():
            example, *others = (_test_card(*shape) for shape in shapes[graph])
            path = manifest.graph_path(folder, graph)
            _write(graph, module, torch.from_numpy(example), path, runtime)
            for pixels in others:
                _compare(graph, module, pixels, path, runtime)
            if (graph, runtime) == ("embedder", "onnx") and (small := in_int8(model.embedder, ranges)):
                _prefer(EmbedderGraph(small, number, live_routes=False).eval(), others, path)
            manifest = replace(manifest, sha256=manifest.sha256 | {graph: sha256(path)})
        manifest.write(folder)
        if out.exists() and not held:  # it may be someone's working directory
            manifest.write(out)  # first, so that a copy that is stopped still counts as a bundle to replace
            shutil.copytree(folder, out, dirs_exist_ok=True)
        else:
            if held:
                out.rename(scratch / "earlier")
            folder.rename(out)
    return manifest


def _test_card(count: int, height: int, width: int) -> np.ndarray:
    """Seeded patches of colour: export needs no pictures."""
    patches = np.random.default_rng(count).integers(0, 256, (count, 12, 8, 3), np.uint8)
    return np.stack([resize(patch, width, height) for patch in patches])


def _write(graph: Graph, module: nn.Module, example: torch.Tensor, path: Path, runtime: Runtime) -> None:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        if runtime == "torchscript":
            # Freezing drops the router and every other weight that the trace did not use.
            frozen = torch.jit.freeze(torch.jit.trace(module, example, check_trace=False))
            path.write_bytes(frozen.save_to_buffer())  # its own writer does not report a full disk as such
            return
        free = {0: "batch", 1: "height", 2: "width"} if graph == "proposer" else {0: "batch"}
        free_out = {0: "batch", 1: "cells"} if graph == "proposer" else free
        torch.onnx.export(
            module,
            (example,),
            path,
            input_names=[INPUT],
            output_names=OUTPUTS[graph],
            dynamic_axes={INPUT: free} | dict.fromkeys(OUTPUTS[graph], free_out),
            opset_version=OPSET,
            dynamo=False,  # several times faster, and a user waits for this at first use
        )


def _compare(graph: Graph, module: nn.Module, pixels: np.ndarray, path: Path, runtime: Runtime) -> None:
    exported = open_runner(path, runtime, "cpu", threads=0)(pixels)
    eager = [output.numpy() for output in module(torch.from_numpy(pixels))]
    if isinstance(module, DetectorGraph):
        if not _same_detections(exported, eager, max(pixels.shape)):
            raise MosError("The exported proposer's boxes differ from the model's, so no bundle was written.")
        return
    for name, got, wanted in zip(OUTPUTS[graph], exported, eager, strict=True):
        if got.shape != wanted.shape or not np.abs(got - wanted).max() <= TOLERANCE * max(np.abs(wanted).max(), 1):
            raise MosError(f"The exported {graph}'s {name} differ from the model's, so no bundle was written.")


def _prefer(int8: EmbedderGraph, cards: list[np.ndarray], path: Path) -> None:
    """Put the int8 graph in the place of the float one, which was checked, if their outputs agree."""
    trial, pixels = path.with_stem("int8"), np.concatenate(cards)
    _write("embedder", int8, torch.from_numpy(pixels[:2]), trial, "onnx")
    (vectors, margins), rounded = (open_runner(file, "onnx", "cpu", threads=0)(pixels) for file in (path, trial))
    if (vectors * rounded[0]).sum(1).min() >= INT8_COSINE and np.abs(margins - rounded[1]).max() <= INT8_MARGIN:
        trial.replace(path)
    else:
        trial.unlink()


def _same_detections(exported: list[np.ndarray], eager: list[np.ndarray], side: int) -> bool:
    """Most must have a twin. Where two scores all but tie, rounding decides which box suppresses the other."""
    got, wanted = (np.column_stack([confidences[0], boxes[0] / side]) for confidences, boxes in (exported, eager))
    twins = np.abs(got[:, None] - wanted).max(2) <= TOLERANCE
    return bool(min(twins.any(0).mean(), twins.any(1).mean()) >= SAME_DETECTIONS)
