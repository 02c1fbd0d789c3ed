"""Time a supervised step of the `paper` preset, and its peak memory. It needs no data and no download.

The weights are random and the scenes are 1080p noise with eight boxes each: neither changes the work that a step does.
"""

import argparse
import json
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

from index.media.pictures import encode_jpeg
from mos_model.command import add_device, positive_int, run
from mos_model.devices import half_precision, torch_device
from mos_model.paper import PaperModel
from training import paper
from training.data.records import DataSet, Scene
from training.loop import fit
from training.objectives.searching import Searching
from training.paper_options import RECIPE_OPTIONS, add_paper_options, given
from training.paper_recipe import Recipe, sgd, stepped_rate

PEOPLE = 8


def noise_scene(rng: np.random.Generator) -> Scene:
    corners = rng.uniform(0, [1800, 780], (PEOPLE, 2))
    pixels = rng.integers(0, 256, (135, 240, 3), np.uint8).repeat(8, 0).repeat(8, 1)
    return Scene(encode_jpeg(pixels), np.column_stack([corners, corners + [120, 300]]), np.arange(PEOPLE))


def measure(args: argparse.Namespace) -> int:
    device, rng = torch_device(args.device), np.random.default_rng(0)
    recipe = Recipe(args.steps + 1, **given(args, "batch", *RECIPE_OPTIONS))
    data = DataSet(Path(), scenes=[noise_scene(rng) for _ in range(recipe.batch)])
    objective = Searching(PaperModel.of(paper.configured(paper.MOS, args)), [data], recipe)
    starts = []

    def timed_rate(step: int, steps: int) -> float:
        """The loop has waited for the losses of the step before."""
        starts.append(time.perf_counter())
        return stepped_rate(step, steps)

    with tempfile.TemporaryDirectory() as folder:
        fit([objective], objective.steps, 0, Path(folder), device, timed_rate, optimise=sgd)
    on_gpu = device.type == "cuda"
    peak = torch.cuda.max_memory_allocated() if on_gpu else 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    figures = {
        "device": torch.cuda.get_device_name() if on_gpu else f"{torch.get_num_threads()} CPU threads",
        "precision": str(half_precision(device) or torch.float32),
        "seconds_per_step": round(float(np.median(np.diff(starts))), 3),
        "peak_gb": round(peak / 1e9, 1),
    }
    print(json.dumps(figures))
    return 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.paper_step", description=__doc__)
    parser.add_argument("--steps", type=positive_int, default=20, metavar="N", help="to take the median of (20)")
    parser.add_argument("--batch", type=positive_int, metavar="N", help="(4)")
    add_device(parser)
    add_paper_options(parser)
    args = parser.parse_args()
    return run(lambda: measure(args))


if __name__ == "__main__":
    sys.exit(main())
