"""The `compact` preset under MoS's adaptation. Its regions are crops, and its proposer stays as it is."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice
from typing import Self

import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from torch import Tensor, nn

from export.bundle import Bundle
from mos_model import boxes
from mos_model.compact import CompactModel
from mos_model.config import MixtureConfig
from mos_model.embedder import BLOCKS_PER_STAGE, Embedder
from mos_model.mixture import Routes
from mos_model.model import Ranges
from mos_model.resizing import resize
from mos_model.router import IDENTITY
from training.adaptation.network import Network, Taught
from training.calibration import calibrate_site
from training.data import augment
from training.data.crop_batches import background_boxes, loosen
from training.data.records import UNKNOWN, Scene, load
from training.data.scene_labels import cut_out
from training.loop import adamw
from training.losses.adversarial import Looks
from training.losses.two_stage import BACKGROUND, NEITHER
from training.objectives.base import ParameterGroup, groups
from training.objectives.embedding import DECAY, DETECTION_WEIGHT, RATE_PER_BLOCK, ROUTER_RATE
from training.paper_recipe import Recipe
from training.pseudo_boxes import Found, Thresholds

RECIPE = Recipe(accumulate=1, regions=16, frozen=2, rate=5e-5)
CONFIDENT, DOUBTFUL = 0.5, 0.3
"""A detection's score is the proposer's confidence times the detection mixture's probability."""
DISCRIMINATOR_RATE = 2e-4
BACKGROUND_SHARE = 0.25
CROPS_PER_PERSON, ROUTING_CROPS, FEWEST_MEASURED = 4, 16, 64
SOURCE_WORTH = 64
"""In crops of the site: the weight of the source's statistics in the site's identity norm."""


class CompactNetwork(Network):
    """Its batch norms keep their statistics in training, since a batch holds only a few different people."""

    model: CompactModel
    optimiser = staticmethod(adamw)

    def __init__(
        self, model: CompactModel, recipe: Recipe, thresholds: Thresholds, finder: Bundle, source: int
    ) -> None:
        """`finder` runs the model's proposer, and `source` is the labelled domain."""
        super().__init__()
        self.model, self.recipe, self.thresholds = model, recipe, thresholds
        self.finder, self.source = finder, source
        net = self.embedder
        self.vector_width, self.plain = net.feature_width, net.config.mixture.plain
        second = net.feature_width if self.plain else len(net.embedding.detection_projection.get_parameter("weight"))
        self.look_widths = net.config.width, net.feature_width, second
        for part in (model.proposer, net.tokeniser, net.trunk[: BLOCKS_PER_STAGE * recipe.frozen]):
            part.requires_grad_(False)
        net.fix_centre()

    @property
    def embedder(self) -> Embedder:
        assert isinstance(self.model.embedder, Embedder)
        return self.model.embedder

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.embedder.embedding.eval()
        return self

    def parameter_groups(self, discriminators: nn.Module) -> list[ParameterGroup]:
        net, top = self.embedder, self.recipe.rate
        downward = enumerate([*reversed(net.mixture.blocks), *reversed(net.trunk)])
        rates = [(block, top * RATE_PER_BLOCK**depth) for depth, block in downward]
        rates += [(net.mixture.pool, top), (net.embedding, top), (net.mixture.router, ROUTER_RATE)]
        rates += [(discriminators, DISCRIMINATOR_RATE)]
        return [group for part, rate in rates for group in groups(part.parameters(), rate, DECAY)]

    def see(
        self, scenes: Sequence[Scene], taught: list[int], domain: int, routes: Routes | None, rng: Generator, look: bool
    ) -> tuple[Taught | None, Looks | None]:
        samples = [self._sample(scene, n in taught, domain, rng) for n, scene in enumerate(scenes)]
        crops, labels = (torch.from_numpy(np.concatenate(part)).to(self.device) for part in zip(*samples, strict=True))
        net, trunk = self.embedder, list[Tensor]()
        with net.mixture.register_forward_pre_hook(lambda _, inputs: trunk.append(inputs[0])):
            detection, pooled = (mixed.float() for mixed in net.mix(crops, domain, routes))
        with torch.autocast(self.device.type, enabled=False):
            vectors, what = F.normalize(net.identity(pooled, domain), dim=1), net.embedding.detection(detection, domain)
            patches = F.layer_norm(trunk[0][:, 1:].float(), trunk[0].shape[-1:]).transpose(1, 2)[..., None]
            second = vectors if self.plain else F.normalize(what, dim=1)
            looks = Looks(patches, torch.arange(len(crops), device=self.device), detection, second) if look else None
            if not taught:
                return None, looks
            known = labels != NEITHER
            logits, labels = net.embedding.length_logit(what[known], domain), labels[known]
            error = F.binary_cross_entropy_with_logits(logits, (labels != BACKGROUND).float(), reduction="sum")
        losses = {"detection": DETECTION_WEIGHT * error / max(len(labels), 1)}
        return Taught(losses, pooled[known], vectors[known], labels), looks

    def identity_sums(self, scenes: Iterable[Scene], people: int, domain: int) -> Tensor:
        """From the first few crops of each."""
        sums, seen = torch.zeros(people + 1, self.vector_width, device=self.device), Counter[int]()
        for scene in scenes:
            seen.update(scene.people.tolist())
            if wanted := [n for n, person in enumerate(scene.people) if seen[person] <= CROPS_PER_PERSON]:
                pooled = self._mix(load(scene.source), scene.boxes[wanted], domain, None)[IDENTITY]
                rows = torch.from_numpy(np.where(scene.people == UNKNOWN, people, scene.people)[wanted])
                sums.index_add_(0, rows.to(self.device), F.normalize(self.embedder.identity(pooled, domain), dim=1))
        return sums

    def find(self, scenes: Iterable[Scene], domain: int, routes: Routes | None) -> list[Found]:
        """It also measures the statistics of the site's identity norm, on the confident detections."""
        net, (confident, doubtful, _), found = self.embedder, self.thresholds, []
        for scene in scenes:
            edges, confidences = self.finder.find_people(picture := load(scene.source))
            edges, confidences = edges[confidences >= doubtful], confidences[confidences >= doubtful]
            detection, pooled = self._mix(picture, edges, domain, routes)
            chances = net.embedding.person_logit(detection, domain).float().sigmoid()
            found.append(Found(edges, confidences * chances.cpu().numpy(), pooled))
        if people := [one.vectors[n] for one in found for n in np.flatnonzero(one.scores >= confident)]:
            self._settle(torch.stack(people), domain)
        return [one._replace(vectors=F.normalize(net.identity(one.vectors, domain), dim=1)) for one in found]

    def calibrate(self, scenes: list[Scene], domain: int, most: int, rng: Generator) -> Ranges:
        """The vector's axes and the threshold of rejection stay those that the model came with."""
        crops = [cut_out(scene, box, UNKNOWN) for scene in scenes for box in scene.boxes]
        chosen = np.resize(rng.permutation(len(crops)), np.clip(len(crops), 2, max(most, FEWEST_MEASURED)))
        return calibrate_site(self.embedder, domain, self.source, [crops[n] for n in chosen], rng)

    def _sample(self, scene: Scene, taught: bool, domain: int, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
        """Crops and their labels. On the site, nothing that the proposer finds is taken for background."""
        picture, most = load(scene.source), self.recipe.regions
        if domain != self.source:
            scene = replace(scene, ignored=self.finder.find_people(picture)[0])
        people, labels = (scene.boxes, scene.people) if taught else (scene.ignored, np.zeros(len(scene.ignored), int))
        background = background_boxes(scene, picture.shape[1::-1], rng)[: max(round(BACKGROUND_SHARE * most), 1)]
        picks = rng.permutation(len(people))[: most - len(background)]
        edges = np.concatenate([loosen(people[picks], rng), background])
        labels = np.concatenate([labels[picks], np.full(len(background), BACKGROUND)])
        if not len(edges):
            edges, taught = np.array([[0, 0, *picture.shape[1::-1]]]), False
        crops = np.stack([augment.flip(crop, rng) for crop in _crops(self.embedder, picture, edges)])
        return crops, labels if taught else np.full(len(crops), NEITHER)

    def _mix(self, picture: np.ndarray, edges: np.ndarray, domain: int, routes: Routes | None) -> list[Tensor]:
        if not len(edges):
            return 2 * [torch.zeros(0, self.vector_width, device=self.device)]
        crops = torch.from_numpy(np.stack(_crops(self.embedder, picture, edges))).to(self.device)
        return [mixed.float() for mixed in self.embedder.mix(crops, domain, routes)]

    def _settle(self, pooled: Tensor, domain: int) -> None:
        norms, share = self.embedder.embedding.identity_norm.layers, len(pooled) / (len(pooled) + SOURCE_WORTH)
        for name, own in zip(("running_var", "running_mean"), torch.var_mean(pooled, 0, correction=0), strict=True):
            norms[domain].get_buffer(name).copy_(norms[self.source].get_buffer(name).lerp(own, share))


@torch.no_grad()
def rerouted(model: CompactModel, mixture: MixtureConfig, scenes: list[Scene], domain: int) -> CompactModel:
    """A trained model with another routing.

    Gates are not renormalised, so their sum scales a mixture, and the batch norms' statistics are scaled to match.
    """
    old = model.embedder
    assert isinstance(old, Embedder)
    if mixture == old.config.mixture:
        return model
    changed = model.with_mixture(mixture)
    new, gates = changed.embedder, list[Tensor]()
    assert isinstance(new, Embedder)
    crops = (crop for scene in scenes for crop in _crops(new, load(scene.source), scene.boxes))
    with new.mixture.router.register_forward_hook(lambda _, __, chosen: gates.append(chosen.mean(1))):
        new.mix(torch.from_numpy(np.stack(list(islice(crops, ROUTING_CROPS)))), domain, None)
    new.mixture.mean_gates[:] = gates[0]
    scales = gates[0].sum(1) / old.mixture.mean_gates.sum(2)
    for norms, own in zip((new.embedding.detection_norm, new.embedding.identity_norm), scales.T, strict=True):
        for norm, scale in zip(norms.layers, own, strict=True):
            norm.get_buffer("running_mean").mul_(scale)
            norm.get_buffer("running_var").mul_(scale**2)
    return changed


def _crops(embedder: Embedder, picture: np.ndarray, edges: np.ndarray) -> list[np.ndarray]:
    return [resize(boxes.cut(picture, box), embedder.config.crop_width, embedder.config.crop_height) for box in edges]
