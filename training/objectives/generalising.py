"""Training an SNR preset's embedder, or a baseline, by the supplement's recipe."""

from collections.abc import Iterable

import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from torch import Tensor, nn

from mos_model.compact import Ranges
from mos_model.conv_embedder import ConvEmbedder
from mos_model.crop_embedder import Features
from training.calibration import calibrate
from training.data.crop_batches import IdentityPool
from training.data.triplet_batches import TripletBatch, draw_triplets
from training.losses.causality import causality_loss
from training.losses.triplet import batch_hard_triplet
from training.objectives.base import Objective, ParameterGroup

BATCH = 96
RATE, FIRST_RATE, DECAY = 8e-4, 8e-6, 5e-4
EPOCHS, WARM_UP_EPOCHS, HALVING_EPOCHS = 280, 20, 40
SMOOTHING, TRIPLET_MARGIN = 0.1, 0.3


def halving_rate(step: int, steps: int) -> float:
    """A linear rise, then halvings. A run of any length passes through all of the recipe's epochs."""
    epoch = EPOCHS * step / steps
    if epoch < WARM_UP_EPOCHS:
        return float(np.interp(epoch, [0, WARM_UP_EPOCHS], [FIRST_RATE / RATE, 1]))
    return 0.5 ** ((epoch - WARM_UP_EPOCHS) // HALVING_EPOCHS)


def adam(parameters: Iterable[nn.Parameter], rate: float) -> list[ParameterGroup]:
    """Plain Adam, in which the decay is a part of the gradient."""
    return [{"params": list(parameters), "lr": rate, "weight_decay": DECAY, "decoupled_weight_decay": False}]


def sent(device: torch.device, *arrays: np.ndarray) -> list[Tensor]:
    return [torch.from_numpy(array).to(device, non_blocking=True) for array in arrays]


def triplet_losses(features: Features, people: Tensor, positives: Tensor, negatives: Tensor) -> dict[str, Tensor]:
    """Of the first rows, which are those that have `people`."""
    known = len(people)
    losses = {"triplet": batch_hard_triplet(features.pooled[:known], people, TRIPLET_MARGIN)}
    if restitutions := [restitution.first(known) for restitution in features.restitutions]:
        losses["causality"] = causality_loss(restitutions, positives, negatives)
    return losses


class Generalising(Objective[TripletBatch]):
    def __init__(self, embedder: ConvEmbedder, domain: int, identities: IdentityPool, batch: int = BATCH) -> None:
        super().__init__()
        self.embedder = embedder.to(memory_format=torch.channels_last)
        self.domain, self.identities, self.batch = domain, identities, batch
        self.size = embedder.config.crop_width, embedder.config.crop_height
        self.classifier = nn.Linear(embedder.feature_width, len(identities.people), bias=False)
        nn.init.normal_(self.classifier.weight, std=0.001)
        embedder.fix_centre()

    def full_steps(self) -> int:
        """The length of the recipe."""
        return max(EPOCHS * sum(map(len, self.identities.people)) // self.batch, 1)

    def parameter_groups(self) -> list[ParameterGroup]:
        return adam(self.parameters(), RATE)

    def draw(self, rng: Generator) -> TripletBatch:
        return draw_triplets(self.identities, self.batch, self.size, rng)

    def losses(self, batch: TripletBatch, progress: float) -> dict[str, Tensor]:
        device = self.classifier.weight.device
        crops, people, positives, negatives = sent(device, batch.crops, batch.people, batch.positives, batch.negatives)
        features = self.embedder.features(crops, self.domain)
        with torch.autocast(device.type, enabled=False):
            logits = self.classifier(self.embedder.identity(features.pooled, self.domain))
            identity = F.cross_entropy(logits, people, label_smoothing=SMOOTHING)
            return {"identity": identity} | triplet_losses(features, people, positives, negatives)

    def finish(self, rng: Generator) -> Ranges:
        return calibrate(self.embedder, self.domain, self.identities, None, rng)
