"""MAR (Yu et al., CVPR 2019), as SNR's supplement uses it: unlabelled crops of a site, in one batch with the source."""

import math
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from torch import Tensor, nn

from mos_model.compact import Ranges
from mos_model.crop_embedder import CropEmbedder, Features
from mos_model.devices import mixed_precision
from training.calibration import calibrate_site, pooled_features
from training.data.crop_batches import IdentityPool
from training.data.records import Crop, load
from training.data.triplet_batches import CROPS_PER_PERSON, TripletBatch, draw_triplets, jitter
from training.losses.agents import agent_loss, joint_embedding_loss
from training.losses.multilabel import CameraConsistency, Mining, log_multilabels
from training.objectives.base import Objective, ParameterGroup
from training.objectives.generalising import adam, sent, triplet_losses

SIDE = 48
"""A step's crops from the source, and from the site."""
EPOCHS, HALVINGS = 200, 3
CAMERA_WEIGHT, AGENT_WEIGHT, JOINT_WEIGHT = 2e-4, 50.0, 50.0 * 0.2
SETTLING_STEPS = 24
PEOPLE_AT_ONCE = 64
SOURCE_DOMAIN = 0


def quartered_rate(step: int, steps: int) -> float:
    """Halved after each quarter of the run."""
    return 0.5 ** ((HALVINGS + 1) * step // steps)


@dataclass(frozen=True)
class JointBatch:
    source: TripletBatch
    site: np.ndarray
    rows: np.ndarray
    """Which of the site's crops those are."""


class Mar(Objective[JointBatch]):
    """The two sides share the whole network, but for the embedding's batch norm. `prepare` it before its first step."""

    cameras: Tensor

    def __init__(
        self, embedder: CropEmbedder, domain: int, source: IdentityPool, site: list[Crop], rate: float, share: float
    ) -> None:
        """`domain` is the site's, and `share` is that of a batch's pairs which is mined."""
        super().__init__()
        self.embedder = embedder.to(memory_format=torch.channels_last)
        self.domain, self.source, self.site, self.rate = domain, source, site, rate
        self.size = embedder.config.crop_width, embedder.config.crop_height
        names, cameras = np.unique([crop.camera for crop in site], return_inverse=True)
        self.register_buffer("cameras", torch.from_numpy(cameras))
        self.agents = nn.Parameter(torch.zeros(len(source.people), embedder.feature_width))
        self.mining = Mining(len(site), len(source.people), share)
        self.consistency = CameraConsistency(len(names), len(source.people))
        embedder.fix_centre()

    def full_steps(self) -> int:
        """The length of the recipe."""
        return EPOCHS * self._epoch_steps()

    @torch.no_grad()
    def prepare(self, rng: Generator) -> None:
        """Let the batch norms settle on joint batches, put each agent at its person's mean, and start the averages."""
        self.train()
        vectors, cameras = [], []
        for _ in range(min(SETTLING_STEPS, self._epoch_steps())):
            batch = self.draw(rng)
            with mixed_precision(self.agents.device):
                vectors.append(self._embed(batch)[2])
            cameras.append(self.cameras[batch.rows])
        self.eval()
        for start in range(0, len(self.agents), PEOPLE_AT_ONCE):
            people = self.source.people[start : start + PEOPLE_AT_ONCE]
            picks = [crops[i] for crops in people for i in np.resize(rng.permutation(len(crops)), CROPS_PER_PERSON)]
            pooled = pooled_features(self.embedder, self.domain, [load(crop.source) for crop in picks])
            unit = F.normalize(self.embedder.identity(pooled, SOURCE_DOMAIN))
            self.agents[start : start + PEOPLE_AT_ONCE] = F.normalize(unit.unflatten(0, (len(people), -1)).mean(1))
        log_labels = log_multilabels(torch.cat(vectors), self.agents)
        self.mining.start(log_labels.exp())
        self.consistency.start(log_labels, torch.cat(cameras))

    def parameter_groups(self) -> list[ParameterGroup]:
        return adam(self.parameters(), self.rate)

    def draw(self, rng: Generator) -> JointBatch:
        rows = rng.choice(len(self.site), min(SIDE, len(self.site)), replace=False)
        site = np.stack([jitter(load(self.site[row].source), self.size, rng) for row in rows])
        return JointBatch(draw_triplets(self.source, SIDE, self.size, rng), site, rows)

    def losses(self, batch: JointBatch, progress: float) -> dict[str, Tensor]:
        device, known = self.agents.device, batch.source
        people, positives, negatives, rows = sent(device, known.people, known.positives, known.negatives, batch.rows)
        features, source, site = self._embed(batch)
        with torch.autocast(device.type, enabled=False):
            agents = F.normalize(self.agents)
            log_labels = log_multilabels(site, agents)
            mining = self.mining(site, log_labels.detach().exp(), rows)
            return triplet_losses(features, people, positives, negatives) | {
                "agents": AGENT_WEIGHT * agent_loss(source, people, agents),
                "joint": JOINT_WEIGHT * joint_embedding_loss(source, people, site, agents),
                "cameras": CAMERA_WEIGHT * self.consistency(log_labels, self.cameras[rows]),
                "mining": mining * (progress >= 1 / EPOCHS),
            }

    def notes(self) -> dict[str, float]:
        return {"agreement_threshold": round(self.mining.threshold.item(), 4)}

    def finish(self, rng: Generator) -> Ranges:
        """The source's domain is calibrated first."""
        return calibrate_site(self.embedder, self.domain, SOURCE_DOMAIN, self.site, rng)

    def _epoch_steps(self) -> int:
        return math.ceil(len(self.site) / SIDE)

    def _embed(self, batch: JointBatch) -> tuple[Features, Tensor, Tensor]:
        """The features of the whole batch, the source's first, and each side's unit vectors."""
        crops = torch.cat(sent(self.agents.device, batch.source.crops, batch.site))
        features = self.embedder.features(crops, self.domain)
        source, site = features.pooled.split([len(batch.source.crops), len(batch.site)])
        sides = self.embedder.identity(source, SOURCE_DOMAIN), self.embedder.identity(site, self.domain)
        return features, F.normalize(sides[0]), F.normalize(sides[1])
