"""Training the `paper` preset on labelled scenes: detection, and identity against a memory."""

import math
import time
from collections.abc import Iterable
from dataclasses import replace
from itertools import takewhile
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from tqdm import tqdm

from mos_model.devices import mixed_precision
from mos_model.model import Ranges
from mos_model.paper import PaperModel
from mos_model.router import TASKS
from training.calibration import calibrate_scenes
from training.data.records import UNKNOWN, DataSet, Scene
from training.data.whole_scenes import Input, as_input, stack
from training.losses.two_stage import detection_losses
from training.memory import Memory
from training.objectives.base import Objective, ParameterGroup
from training.objectives.embedding import FREEZE_ROUTES_AT
from training.paper_recipe import DECAY, Recipe

FILLING_SHARE = 0.1
"""Of the time that is left."""


def numbered_scenes(data: list[DataSet]) -> tuple[list[Scene], int]:
    """The scenes of all sets, with their people numbered from zero, and how many people that is."""
    numbers: dict[tuple[int, int], int] = {}
    scenes = []
    for origin, part in enumerate(data):
        for scene in part.scenes:
            people = [p if p == UNKNOWN else numbers.setdefault((origin, p), len(numbers)) for p in scene.people]
            scenes.append(replace(scene, people=np.array(people, int)))
    return scenes, len(numbers)


@torch.no_grad()
def identity_sums(model: PaperModel, scenes: Iterable[Scene], people: int, domain: int) -> Tensor:
    """(people + 1, dimensions): the sum of each person's vectors in these scenes. The last is the unlabelled people's.

    The model must be in evaluation mode.
    """
    device = model.embedder.feature_mean.device
    sums = torch.zeros(people + 1, model.network.dimensions, device=device)
    for scene in scenes:
        pixels, _, (truth,) = stack([as_input(scene, model.network.size)], device)
        if len(truth.boxes):
            with mixed_precision(device):
                vectors = model.second_head(model.maps(pixels), [truth.boxes], domain).vectors
            sums.index_add_(0, truth.labels.where(truth.labels != UNKNOWN, people), vectors)
    return sums


class Searching(Objective[list[Input]]):
    """The memory has a row for each person, and one that unlabelled people share: it is only ever a negative."""

    def __init__(self, model: PaperModel, data: list[DataSet], recipe: Recipe) -> None:
        super().__init__()
        self.model, self.recipe = model.to(memory_format=torch.channels_last), recipe
        self.domain = model.config.domain_number(None)
        self.scenes, self.people = numbered_scenes(data)
        self.steps = recipe.steps_for(len(self.scenes))
        self.memory = Memory(model.network.dimensions)
        self.memory.fill(torch.zeros(self.people + 1, model.network.dimensions))
        model.embedder.freeze(recipe.frozen)

    def prepare(self, rng: Generator, deadline: float = math.inf) -> None:
        """Fill the memory from at most one scene for each step. A person who is missed starts at their first batch."""
        now = time.monotonic()
        chosen = tqdm(rng.permutation(len(self.scenes))[: self.steps], "Filling the memory", unit="scene", leave=False)
        timely = takewhile(lambda _: time.monotonic() - now < FILLING_SHARE * (deadline - now), chosen)
        self.memory.fill(identity_sums(self.model.eval(), (self.scenes[n] for n in timely), self.people, self.domain))

    def parameter_groups(self) -> list[ParameterGroup]:
        trained = [parameter for parameter in self.model.parameters() if parameter.requires_grad]
        return [{"params": trained, "lr": self.recipe.rate, "weight_decay": DECAY}]

    def draw(self, rng: Generator) -> list[Input]:
        chosen = rng.choice(len(self.scenes), self.recipe.batch, replace=self.recipe.batch > len(self.scenes))
        return [as_input(self.scenes[n], self.model.network.size, flip=rng.random() < 0.5) for n in chosen]

    def parts(self, batch: list[Input]) -> list[list[Input]]:
        count = self.recipe.parts_on(self.memory.vectors.device)
        return [batch[first::count] for first in range(count)]

    def losses(self, batch: list[Input], progress: float) -> dict[str, Tensor]:
        model, (pixels, extents, truths) = self.model, stack(batch, self.memory.vectors.device)
        routes = model.embedder.routes(self.domain) if progress >= FREEZE_ROUTES_AT else None
        maps = model.maps(pixels)
        losses, embedded, labels = detection_losses(
            model, maps, model.propose(maps, extents), truths, self.domain, routes, self.recipe.regions
        )
        losses["identity"] = self.memory(embedded.vectors, labels)
        self.memory.update(embedded.vectors, labels.where(labels != UNKNOWN, self.people))
        return losses

    def notes(self) -> dict[str, Any]:
        gates = self.model.embedder.head.mixture.mean_gates[self.domain].tolist()
        return {f"{task}_gates": [round(g, 3) for g in row] for task, row in zip(TASKS, gates, strict=True)}

    def finish(self, rng: Generator) -> Ranges:
        return calibrate_scenes(self.model.embedder, self.domain, self.scenes, self.steps * self.recipe.batch, rng)
