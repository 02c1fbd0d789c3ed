"""Training the embedder: identities for one mixture, people against background for the other."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from torch import Tensor

from mos_model.compact import Ranges
from mos_model.embedder import Embedder
from mos_model.resizing import resize
from mos_model.router import TASKS
from training.calibration import calibrate
from training.data import augment
from training.data.crop_batches import IdentityPool, draw_candidates, vary
from training.data.scene_batches import ScenePool
from training.losses.classifier import Classifier
from training.losses.triplet import batch_hard_triplet
from training.objectives.base import Objective, ParameterGroup, groups

TOP_RATE, RATE_PER_BLOCK, NEW_RATE, ROUTER_RATE, LENGTH_RATE, DECAY = 2.5e-4, 0.88, 2e-3, 1e-4, 2e-2, 0.05
SMOOTHING = 0.1
DETECTION_WEIGHT = 0.5
FREEZE_ROUTES_AT = 0.75
CROPS_PER_PERSON = 4
SCENE_PEOPLE, BACKGROUNDS, SHARED_CROPS = 5, 7, 4
"""The detection mixture's rows in a step. The shared crops are some of the identities'."""


@dataclass(frozen=True)
class CropBatch:
    crops: np.ndarray
    """First those with identities, then the candidates cut from scenes."""
    people: np.ndarray
    is_person: np.ndarray
    """For the candidates."""


class Embedding(Objective[CropBatch]):
    def __init__(
        self, embedder: Embedder, domain: int, identities: IdentityPool, scenes: ScenePool | None, batch: int = 64
    ) -> None:
        super().__init__()
        self.embedder, self.domain = embedder, domain
        self.identities, self.scenes, self.batch = identities, scenes, batch
        self.size = embedder.config.crop_width, embedder.config.crop_height
        trained = bool(embedder.feature_mean.any())
        self.classifier = Classifier(embedder.feature_width, len(identities.people), trained)
        embedder.tokeniser.patch.requires_grad_(False)
        embedder.fix_centre()

    def parameter_groups(self) -> list[ParameterGroup]:
        net, embedding = self.embedder, self.embedder.embedding
        downward = [*reversed(net.mixture.blocks), *reversed(net.trunk), net.tokeniser]
        rates = [(part, TOP_RATE * RATE_PER_BLOCK**depth) for depth, part in enumerate(downward)]
        rates += [(net.mixture.pool, TOP_RATE), (embedding.identity_norm, TOP_RATE), (net.mixture.router, ROUTER_RATE)]
        rates += [
            (part, NEW_RATE) for part in (self.classifier, embedding.detection_projection, embedding.detection_norm)
        ]
        rates += [(embedding.length_norm, LENGTH_RATE)]
        return [group for part, rate in rates for group in groups(part.parameters(), rate, DECAY)]

    def draw(self, rng: Generator) -> CropBatch:
        pictures, people = self.identities.draw(max(self.batch // CROPS_PER_PERSON, 2), CROPS_PER_PERSON, rng)
        crops = [vary(picture, pictures[i - CROPS_PER_PERSON], self.size, rng) for i, picture in enumerate(pictures)]
        is_person = []
        if self.scenes:
            for person, count in ((True, SCENE_PEOPLE), (False, BACKGROUNDS)):
                for picture in draw_candidates(self.scenes, count, person, rng):
                    crop = augment.flip(resize(picture, *self.size), rng)
                    crops.append(augment.recolour(crop, rng, strength=0.3, grey=0.05))
                    is_person.append(person)
        return CropBatch(np.stack(crops), people, np.array(is_person, np.float32))

    def losses(self, batch: CropBatch, progress: float) -> dict[str, Tensor]:
        device, embedding, known = self.classifier.weight.device, self.embedder.embedding, len(batch.people)
        routes = self.embedder.mixture.routes(self.domain) if progress >= FREEZE_ROUTES_AT else None
        detection, identity = self.embedder.mix(torch.from_numpy(batch.crops).to(device), self.domain, routes)
        people = torch.from_numpy(batch.people).to(device)
        with torch.autocast(device.type, enabled=False):
            features = identity[:known].float()
            logits = self.classifier(embedding.identity(features, self.domain), people)
            losses = {
                "identity": F.cross_entropy(logits, people, label_smoothing=SMOOTHING),
                "triplet": batch_hard_triplet(features, people),
            }
            if len(batch.is_person):
                shared = detection[: known : known // SHARED_CROPS][:SHARED_CROPS]
                logits = embedding.person_logit(torch.cat([shared, detection[known:]]).float(), self.domain)
                truth = F.pad(torch.from_numpy(batch.is_person).to(device), (SHARED_CROPS, 0), value=1)
                losses["detection"] = DETECTION_WEIGHT * F.binary_cross_entropy_with_logits(logits, truth)
        return losses

    def notes(self) -> dict[str, Any]:
        gates = self.embedder.mixture.mean_gates[self.domain].tolist()
        return {f"{task}_gates": [round(g, 3) for g in row] for task, row in zip(TASKS, gates, strict=True)}

    def finish(self, rng: Generator) -> Ranges:
        return calibrate(self.embedder, self.domain, self.identities, self.scenes, rng)
