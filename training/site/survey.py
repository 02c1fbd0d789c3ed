"""What the old model makes of a sample, and which of it is kept out of training."""

import math
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from torch import Tensor
from tqdm import tqdm

from export.bundle import CPU_BATCH, GPU_BATCH
from index.crops import crop_pixels
from mos_model.checkpoint import write_tensors
from mos_model.devices import mixed_precision
from mos_model.embedder import Embedder
from mos_model.resizing import resize
from training.site.detection import find_fixtures
from training.site.gate import hold_out
from training.site.people import debiased, group_people
from training.site.sample import NO_BOX, Crops, read_arrays

FEWEST_LOOKED_AT = 64
"""Crops, however late it is."""


class Mixtures(NamedTuple):
    """(n, width) each."""

    detection: Tensor
    identity: Tensor


@torch.no_grad()
def look_at(embedder: Embedder, domain: int, crops: Crops, deadline: float = math.inf) -> Mixtures:
    """Of the first crops: as many as there is time for."""
    device, config, routes = embedder.axes.device, embedder.config, embedder.routes(domain)
    batch, parts = GPU_BATCH if device.type == "cuda" else CPU_BATCH, [embedder.axes.new_zeros(2, 0, 2 * config.width)]
    with tqdm(total=len(crops), unit="crop", desc="Embedding", mininterval=1, leave=False) as bar:
        for start in range(0, len(crops), batch):
            if start >= FEWEST_LOOKED_AT and time.monotonic() > deadline:
                break
            jpegs = crops.jpegs[start : start + batch]
            pixels = np.stack([resize(crop_pixels(jpeg), config.crop_width, config.crop_height) for jpeg in jpegs])
            with mixed_precision(device):
                parts.append(torch.stack(embedder.mix(torch.from_numpy(pixels).to(device), domain, routes)).float())
            bar.update(len(jpegs))
    return Mixtures(*torch.cat(parts, 1))


@torch.no_grad()
def outputs_of(embedder: Embedder, domain: int, mixtures: Mixtures) -> tuple[np.ndarray, np.ndarray]:
    """The unit vectors and the margins that a bundle would give."""
    vectors = F.normalize(F.linear(embedder.identity(mixtures.identity, domain), embedder.axes[domain]))
    margins = embedder.embedding.person_logit(mixtures.detection, domain) - embedder.threshold[domain]
    return vectors.cpu().numpy(), margins.cpu().numpy()


@dataclass(frozen=True)
class Survey:
    """A row for each of the sample's first crops."""

    pooled: np.ndarray
    """The identity mixture."""
    vectors: np.ndarray
    margins: np.ndarray
    fixtures: np.ndarray
    people: np.ndarray
    """Negative for a crop that may be no person."""
    held: np.ndarray
    seconds_per_crop: np.ndarray
    """One number."""

    @classmethod
    def of(cls, embedder: Embedder, domain: int, crops: Crops, deadline: float, rng: Generator) -> Self:
        started = time.monotonic()
        mixtures = look_at(embedder, domain, crops, deadline)
        crops = crops[: len(mixtures.identity)]
        pace = np.array([(time.monotonic() - started) / len(crops)])
        vectors, margins = outputs_of(embedder, domain, mixtures)
        fixtures = find_fixtures(vectors, crops)
        accepted = crops.moving | crops.of_appearance(margins >= 0) | (crops.boxes == NO_BOX).all(1)
        people, persons = np.full(len(crops), -1), accepted & crops.sure & ~fixtures
        if persons.any():
            people[persons] = group_people(debiased(torch.tensor(vectors[persons]), crops[persons]), crops[persons])
        pooled = mixtures.identity.cpu().numpy()
        return cls(pooled, vectors, margins, fixtures, people, hold_out(people, crops, rng), pace)

    def __getitem__(self, rows: np.ndarray) -> Self:
        return replace(
            self, **{name: column[rows] for name, column in vars(self).items() if name != "seconds_per_crop"}
        )

    def save(self, path: Path) -> None:
        write_tensors(path, {name: torch.from_numpy(column) for name, column in vars(self).items()}, {})

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(**read_arrays(path))
