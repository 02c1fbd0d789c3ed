"""Training an embedder further, without undoing what it has learnt."""

import numpy as np
import torch.nn.functional as F
from numpy.random import Generator
from torch import Tensor

from mos_model.resizing import resize
from training.data import augment
from training.objectives.base import ParameterGroup
from training.objectives.embedding import CropBatch, Embedding
from training.patches import drop_patches

RATE_SHARE = 0.5
PLAIN_CROPS = 0.4
"""The share that is only flipped."""
WHOLE_CROPS_AT = 0.85
TRIPLET_LENGTH = 16


class Refining(Embedding):
    def parameter_groups(self) -> list[ParameterGroup]:
        return [group | {"lr": RATE_SHARE * group["lr"]} for group in super().parameter_groups()]

    def varied(self, picture: np.ndarray, bystander: np.ndarray, rng: Generator) -> np.ndarray:
        if rng.random() < PLAIN_CROPS:
            return augment.flip(resize(picture, *self.size), rng)
        return super().varied(picture, bystander, rng)

    def for_triplets(self, pooled: Tensor, embedded: Tensor) -> Tensor:
        """The vectors that a search compares. The loss cannot fall by shrinking these."""
        return TRIPLET_LENGTH * F.normalize(embedded)

    def losses(self, batch: CropBatch, progress: float) -> dict[str, Tensor]:
        if progress >= WHOLE_CROPS_AT:
            return super().losses(batch, progress)
        with self.embedder.tokeniser.register_forward_hook(drop_patches):
            return super().losses(batch, progress)
