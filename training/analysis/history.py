"""What a run's `metrics.jsonl` says of its routes (MoS's Figure 6), and of the conflict between its two tasks."""

import json
import math
import re
from collections import defaultdict
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mos_model.errors import MosError
from mos_model.router import TASKS
from mos_model.submodules import Submodule, decompose
from training.loop import METRICS_NAME

GATES = re.compile(rf"(?:(\w+)_)?({'|'.join(TASKS)})_gates")
CONFLICT = "gradient_cosine"


class Series(NamedTuple):
    steps: np.ndarray
    values: np.ndarray


class Route(NamedTuple):
    domain: str
    """Empty in a run that has one."""
    task: str

    def __str__(self) -> str:
        return f"{self.domain} {self.task}".strip()


class History(NamedTuple):
    gates: dict[Route, Series]
    """(steps, submodules) mean gates. A plain head has none."""
    conflict: Series | None


def read_history(folder: Path) -> History:
    """A run may still be writing its last line. A reading that is null or overflowed is passed over."""
    path, logged = folder / METRICS_NAME, defaultdict[str, dict[int, object]](dict)
    if not path.is_file():
        raise MosError(f"{folder} has no {METRICS_NAME}. Name the --out folder of training.train or training.adapt.")
    try:
        for line in map(json.loads, path.read_bytes().split(b"\n")[:-1]):
            for name, value in line.items():
                if (name == CONFLICT or GATES.fullmatch(name)) and np.isfinite(np.array(value, float)).all():
                    logged[name][int(line["step"])] = value
        series = {name: Series(np.array([*own]), np.array([*own.values()], float)) for name, own in logged.items()}
        gates = {
            Route(match[1] or "", match[2]): own
            for name, own in series.items()
            if (match := GATES.fullmatch(name)) and len(submodules_of(own.values)) > 1
        }
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise MosError(f"{path} is not a log of training ({error}). Name another run.") from error
    return History(gates, series.get(CONFLICT))


def submodules_of(gates: np.ndarray) -> list[Submodule]:
    """Those that the columns of (steps, submodules) gates stand for."""
    if len(submodules := decompose(round(math.log2(gates.shape[1] + 1)))) != gates.shape[1]:
        raise ValueError(f"no head has {gates.shape[1]} submodules")
    return submodules


def shares(gates: np.ndarray) -> np.ndarray:
    """Each step's gates, scaled to add up to one."""
    return gates / gates.sum(1, keepdims=True).clip(1e-12)


def overlaps(gates: dict[Route, Series]) -> dict[tuple[Route, Route], dict[str, Series]]:
    """For the two tasks in each domain, and each task in the two domains: the IoU of `submodules`, and of `blocks`.

    The IoU is weighted, Σ min / Σ max, since the top two submodules nearly always hold every block between them.
    A block's weight is the share of the gates whose submodules keep it.
    """
    found = {}
    for first, second in combinations(gates, 2):
        if first.domain == second.domain or first.task == second.task:
            steps, *rows = np.intersect1d(gates[first].steps, gates[second].steps, return_indices=True)
            used = np.stack(
                [shares(gates[route].values[own]) for route, own in zip((first, second), rows, strict=True)]
            )
            submodules = submodules_of(used[0])
            keeps = np.array([[block in kept for block in submodules[-1]] for kept in submodules])
            found[first, second] = {
                name: Series(steps, weights.min(0).sum(1) / weights.max(0).sum(1).clip(1e-12))
                for name, weights in (("submodules", used), ("blocks", used @ keeps))
            }
    return found
