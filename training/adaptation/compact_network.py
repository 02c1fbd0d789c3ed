"""The `compact` preset under MoS's adaptation. Its regions are crops, and its proposer stays as it is."""

from collections import Counter
from collections.abc import Iterable, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any, Self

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
from mos_model.router import DETECTION, IDENTITY, Router
from training.adaptation.network import Network, Taught
from training.calibration import SITE_CROPS, calibrate_site, pooled_features
from training.data import augment
from training.data.crop_batches import background_boxes, loosen
from training.data.records import UNKNOWN, Crop, Scene, load
from training.data.scene_labels import cut_out
from training.data.site_scenes import thinned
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
CROPS_PER_PERSON, FEWEST_MEASURED = 4, 64
COMPARED_CROPS = 32
"""Enough to show how far the features of two models lie apart."""
SOURCE_WORTH = 64
"""In crops of the site: the weight of the source's statistics in the site's identity norm."""


class CompactNetwork(Network):
    """Its batch norms keep their statistics in training, since a batch holds only a few different people.

    A few steps shift everybody's features alike, which makes strangers look alike. So the identity norms follow that
    shift whenever they are measured.
    """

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
        self._start = (deepcopy(net).eval(),)  # in a tuple, it is neither trained nor saved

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
        # As under a batch norm that follows batches, no loss gains by shifting one whole domain away from the other.
        pooled = pooled - (pooled.mean(0) - pooled.mean(0).detach())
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
        people = list[tuple[Crop, Tensor]]()
        for scene in scenes:
            edges, confidences = self.finder.find_people(picture := load(scene.source))
            edges, confidences = (own[confidences >= min(confident, doubtful)] for own in (edges, confidences))
            detection, pooled = self._mix(picture, edges, domain, routes)
            chances = net.embedding.person_logit(detection, domain).float().sigmoid()
            found.append(Found(edges, confidences * chances.cpu().numpy(), pooled))
            sure = np.flatnonzero(found[-1].scores >= confident)
            people += [(cut_out(scene, edges[n], UNKNOWN), pooled[n]) for n in sure]
        if people:
            crops, features = zip(*thinned(people, COMPARED_CROPS), strict=True)
            variance, mean = torch.var_mean(torch.stack([own for _, own in people]), 0, correction=0)
            self._settle(domain, self._drift(list(crops), torch.stack(features).mean(0)), mean, variance, len(people))
        return [one._replace(vectors=F.normalize(net.identity(one.vectors, domain), dim=1)) for one in found]

    def calibrate(self, scenes: list[Scene], domain: int, most: int, rng: Generator) -> Ranges:
        """The vector's axes and the threshold of rejection stay those that the model came with."""
        crops = [cut_out(scene, box, UNKNOWN) for scene in scenes for box in scene.boxes]
        count = np.clip(len(crops), 2, np.clip(most, FEWEST_MEASURED, SITE_CROPS))
        net, chosen = self.embedder, [crops[n] for n in np.resize(rng.permutation(len(crops)), count)]
        ranges = calibrate_site(net, domain, self.source, chosen, rng)
        mean, variance = net.feature_mean[domain], net.feature_deviation[domain] ** 2
        self._settle(domain, self._drift(chosen, mean), mean, variance, len(crops))
        return ranges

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

    def _drift(self, people: list[Crop], mean: Tensor) -> Tensor:
        """How far training has moved the features of these people, which now have this mean."""
        start = self._start[0].to(self.device)
        return mean - pooled_features(start, self.source, [load(crop.source) for crop in people]).mean(0)

    def _settle(self, domain: int, drift: Tensor, mean: Tensor, variance: Tensor, count: int) -> None:
        """Set an identity norm to the source's, moved by `drift`. The site's blends in the moments of its people."""
        first, norm = self._start[0].embedding.identity_norm.layers[self.source], self.embedder.embedding.identity_norm
        share = 0 if domain == self.source else count / (count + SOURCE_WORTH)
        norm.layers[domain].get_buffer("running_mean").copy_(
            (first.get_buffer("running_mean") + drift).lerp(mean, share)
        )
        norm.layers[domain].get_buffer("running_var").copy_(first.get_buffer("running_var").lerp(variance, share))


@torch.no_grad()
def rerouted(model: CompactModel, mixture: MixtureConfig, scenes: list[Scene], domain: int) -> CompactModel:
    """A trained model with another routing, which starts as near to the model's own answers as it can.

    Other submodules and other gates scale and shift a mixture, so the batch norms' statistics follow by as much as the
    people in `scenes` show. Otherwise an ablation would measure the damage of the change, and not the method.
    """
    old = model.embedder
    assert isinstance(old, Embedder)
    if mixture == old.config.mixture:
        return model
    changed = model.with_mixture(mixture)
    new, people = changed.embedder, [(scene, box) for scene in scenes for box in scene.boxes]
    assert isinstance(new, Embedder)
    crops = [_crops(old, load(scene.source), box[None])[0] for scene, box in thinned(people, COMPARED_CROPS)]
    shown = list[tuple[Any, ...]]()
    with old.mixture.register_forward_pre_hook(lambda _, inputs: shown.append(inputs)):
        old.mix(torch.from_numpy(np.stack(crops)), domain, old.routes(domain))
    ((tokens, summarise, *_),) = shown
    if mixture.task_only and not old.config.mixture.task_only:
        _route_as_for(new.mixture.router, summarise(tokens).mean(0))
    new.mixture.mean_gates[:] = new.mixture.router(summarise(tokens)).mean(1)

    norms = new.embedding.detection_norm, new.embedding.identity_norm
    for own in range(len(model.config.domains)):
        before, after = (_norm_means(net, net.mixture(tokens, summarise, own, net.routes(own))) for net in (old, new))
        scales = new.mixture.mean_gates[own].sum(1) / old.mixture.mean_gates[own].sum(1)
        for norm, was, now, scale in zip(norms, before, after, scales, strict=True):
            norm.layers[own].get_buffer("running_mean").sub_(was).mul_(scale).add_(now)
            norm.layers[own].get_buffer("running_var").mul_(scale**2)
    return changed


def _route_as_for(router: Router, summary: Tensor) -> None:
    """Make a router that sees a constant choose what it chose for `summary`, when it saw the features."""
    weight = router.gate.weight.unflatten(1, (len(summary), -1))
    weight[:] = (weight * summary[:, None]).sum(1, keepdim=True) / len(summary) ** 0.5


def _norm_means(embedder: Embedder, mixed: list[Tensor]) -> tuple[Tensor, Tensor]:
    """Of what each task's batch norm is given."""
    return embedder.embedding.detection_projection(mixed[DETECTION]).mean(0), mixed[IDENTITY].mean(0)


def _crops(embedder: Embedder, picture: np.ndarray, edges: np.ndarray) -> list[np.ndarray]:
    return [resize(boxes.cut(picture, box), embedder.config.crop_width, embedder.config.crop_height) for box in edges]
