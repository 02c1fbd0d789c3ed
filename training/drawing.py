"""Each step's batches, drawn ahead of a GPU by other processes."""

import os
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import cv2
import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

from mos_model.errors import MosError
from training import team
from training.objectives.base import Objective

MOST_LOADERS = 16


class _Draws(Dataset[list[Any] | MosError]):
    def __init__(self, objectives: Sequence[Objective[Any]], seed: int) -> None:
        self.objectives, self.seed, self.rank = objectives, seed, team.rank()

    def __getitem__(self, step: int) -> list[Any] | MosError:
        try:
            rngs = (np.random.default_rng([self.seed, step, n, self.rank]) for n in range(len(self.objectives)))
            return [objective.draw(rng) for objective, rng in zip(self.objectives, rngs, strict=True)]
        except MosError as error:
            return error  # raised here, it would reach the user with a traceback as its message


def loaders_for(device: torch.device) -> int:
    """On a CPU, loaders would only take cores from the model. They are forked, so only Linux has them."""
    if device.type == "cuda" and sys.platform == "linux":
        return min(max(len(os.sched_getaffinity(0)) // team.on_this_machine() - 1, 0), MOST_LOADERS)
    return 0


def draw_batches(objectives: Sequence[Objective[Any]], steps: range, seed: int, loaders: int) -> Iterator[list[Any]]:
    """For each step, one batch per objective. They depend on the seed, the step and the rank in the team alone."""
    threads = cv2.getNumThreads()
    cv2.setNumThreads(0)  # OpenCV's threads do not survive a fork
    try:
        for drawn in DataLoader(
            _Draws(objectives, seed),
            batch_size=None,
            sampler=steps,
            num_workers=loaders,
            collate_fn=lambda batches: batches,
            multiprocessing_context="fork" if loaders else None,
        ):
            if isinstance(drawn, MosError):
                raise drawn
            yield drawn
    finally:
        cv2.setNumThreads(threads)
