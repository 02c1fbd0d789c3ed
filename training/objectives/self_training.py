"""Self-training on a site's crops, against a memory with a row for each person in each camera."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from torch import Tensor, nn

from index.crops import crop_pixels
from mos_model.embedder import Embedder
from mos_model.model import Ranges
from mos_model.router import TASKS
from training.calibration import activation_ranges
from training.data.crop_batches import vary
from training.losses import alignment
from training.losses.counterparts import Moments, RunningMoments, counterparts, embed_pairs
from training.losses.views import view_loss
from training.memory import Memory
from training.objectives.base import Objective, ParameterGroup, groups
from training.objectives.embedding import ROUTER_RATE
from training.site import holding
from training.site.detection import judges_people, margin_loss, wanted_margins
from training.site.people import debiased, group_people, means_of, views_of
from training.site.projection import SOURCE_DOMAIN, fit_normalisation, identity_norm
from training.site.recipe import Recipe
from training.site.sample import Crops
from training.site.survey import Survey, look_at

PERSONS, OTHERS = 24, 2
"""A step's crops. The others teach only the detection mixture."""
EPOCHS, FEWEST_STEPS = 40, 200
RATE, RATE_PEOPLE, MOST_RATE = 4e-5, 30, 1e-4
"""The rate for so many people. It grows with the root of their number."""
TEMPERATURE, DETECTION_WEIGHT = 0.07, 0.1
KEPT_PATCHES = 0.6
"""Dropping the rest makes a step that much cheaper, and hides parts of a person as an occlusion does."""
FREEZE_ROUTES_AT = 0.25
REGROUP_EPOCHS, REGROUP_STEPS = 2, 50
LOOK_COST = 0.6
"""Of embedding a crop, beside training on it."""
RANGE_CROPS = 96


@dataclass(frozen=True)
class SiteBatch:
    crops: np.ndarray
    persons: np.ndarray
    """Which of the people's crops the first ones are."""
    rows: np.ndarray
    """Which of all crops each is."""


class SelfTraining(Objective[SiteBatch]):
    people: Tensor
    """For each of the people's crops."""
    steps_run: Tensor

    def __init__(self, embedder: Embedder, domain: int, crops: Crops, survey: Survey, recipe: Recipe) -> None:
        super().__init__()
        self.embedder, self.domain, self.crops, self.recipe = embedder, domain, crops, recipe
        self.persons, self.others = np.flatnonzero(survey.people >= 0), np.flatnonzero(survey.people < 0)
        self.cameras = crops.cameras[self.persons]
        self.old_weights = {name: tensor.cpu().clone() for name, tensor in embedder.state_dict().items()}
        self.old_vectors = F.normalize(torch.tensor(survey.vectors - survey.vectors[self.persons].mean(0)))
        self.margins = wanted_margins(survey.margins, crops.moving, survey.fixtures) if recipe.detection else None
        self.memory, self.moments = Memory(embedder.feature_width, TEMPERATURE), RunningMoments(embedder.feature_width)
        self.register_buffer("people", torch.zeros(len(self.persons), dtype=torch.long))
        self.register_buffer("steps_run", torch.tensor(0))

        self.to(embedder.axes.device).eval()
        self._group(torch.tensor(survey.pooled[self.persons], device=embedder.axes.device))
        self.count = len(self.people.unique())
        self.share = holding.site_share(self.count)
        embedder.fix_centre()
        embedder.tokeniser.requires_grad_(False)
        if recipe.rank:
            for block in (*embedder.trunk, *embedder.mixture.blocks):
                holding.restrict_rank(block, recipe.rank)

    def full_steps(self) -> int:
        return self.recipe.steps or max(math.ceil(EPOCHS * len(self.persons) / PERSONS), FEWEST_STEPS)

    def parameter_groups(self) -> list[ParameterGroup]:
        net = self.embedder
        rate = self.recipe.rate or min(RATE * max(self.count / RATE_PEOPLE, 1) ** 0.5, MOST_RATE)
        rates = [(part, rate) for part in (net.trunk, net.mixture.blocks, net.mixture.pool, net.embedding)]
        rates += [(net.mixture.router, ROUTER_RATE)]
        return [g for part, peak in rates for g in groups((p for p in part.parameters() if p.requires_grad), peak, 0)]

    def draw(self, rng: Generator) -> SiteBatch:
        persons = rng.choice(len(self.persons), min(PERSONS, len(self.persons)), replace=False)
        others = rng.choice(self.others, min(OTHERS, len(self.others)), replace=False)
        rows, config = np.concatenate([self.persons[persons], others]), self.embedder.config
        pictures = [crop_pixels(jpeg) for jpeg in self.crops.jpegs[rows]]
        size = config.crop_width, config.crop_height
        return SiteBatch(np.stack([vary(p, pictures[i - 1], size, rng) for i, p in enumerate(pictures)]), persons, rows)

    def losses(self, batch: SiteBatch, progress: float) -> dict[str, Tensor]:
        net, recipe, device = self.embedder, self.recipe, self.people.device
        if self._should_regroup(progress):
            self.eval()
            pooled = look_at(net, self.domain, self.crops[self.persons]).identity
            torch.clear_autocast_cache()  # the casts of the weights that it holds now carry no gradient
            with torch.autocast(device.type, enabled=False):
                self._group(pooled)
        self.steps_run += 1
        self.train()
        net.embedding.eval()  # a batch of people is no sample of what the detection mixture meets
        identity_norm(net, self.domain).train(recipe.own_normalisation)

        routes = None if recipe.own_routes and progress < FREEZE_ROUTES_AT else net.routes(self.domain)
        with net.tokeniser.register_forward_hook(_drop_patches):
            detection, identity = net.mix(torch.from_numpy(batch.crops).to(device), self.domain, routes)
        with torch.autocast(device.type, enabled=False):
            losses = self._identity_losses(identity[: len(batch.persons)].float(), batch)
            if self.margins is not None and judges_people(net, self.domain):
                wanted = torch.from_numpy(self.margins[batch.rows]).to(device, torch.float32)
                losses["detection"] = DETECTION_WEIGHT * margin_loss(net, self.domain, detection.float(), wanted)
        return losses

    def notes(self) -> dict[str, Any]:
        gates = self.embedder.mixture.mean_gates[self.domain].tolist()
        routes = {f"{task}_gates": [round(g, 3) for g in row] for task, row in zip(TASKS, gates, strict=True)}
        return routes | {"clusters": len(self.people.unique())}

    def finish(self, rng: Generator) -> Ranges:
        holding.merge_updates(self.eval().embedder)
        if self.recipe.interpolation:
            holding.interpolate(self.embedder, self.old_weights, self.share)
        with activation_ranges(self.embedder) as ranges:
            mixtures = look_at(self.embedder, self.domain, self.crops[rng.permutation(len(self.crops))[:RANGE_CROPS]])
            self.embedder.embedding.person_logit(mixtures.detection, self.domain)
        return ranges

    def grouped(self, embedded: Tensor, crops: Crops) -> np.ndarray:
        unit = F.normalize(embedded - embedded.mean(0)).cpu()
        return group_people(debiased(embedded, crops) if self.recipe.camera_debiasing else unit, crops)

    def _identity_losses(self, pooled: Tensor, batch: SiteBatch) -> dict[str, Tensor]:
        net, device, losses = self.embedder, pooled.device, dict[str, Tensor]()
        if self.recipe.counterparts:
            site, samples = self.moments(pooled), net.sample_features[SOURCE_DOMAIN]
            source = Moments(net.feature_mean[SOURCE_DOMAIN], net.feature_deviation[SOURCE_DOMAIN])
            embedded, restyled = embed_pairs(
                lambda rows: net.identity(rows, self.domain),
                identity_norm(net, self.domain),
                pooled,
                counterparts(pooled, site, source),
            )
            known = net.identity(samples, SOURCE_DOMAIN).detach()
            known_restyled = net.identity(counterparts(samples, source, site), SOURCE_DOMAIN).detach()
            there = alignment.contrastive_alignment(embedded, restyled, known)
            back = alignment.contrastive_alignment(known, known_restyled, embedded)
            losses["alignment"] = alignment.WEIGHT * (there + back)
        else:
            embedded = net.identity(pooled, self.domain)

        people = self.people.cpu().numpy()
        views = views_of(people, self.cameras)
        firsts = np.unique(views, return_index=True)[1]
        rows, *owners = (
            torch.tensor(x, device=device) for x in (views[batch.persons], people[firsts], self.cameras[firsts])
        )
        losses["identity"] = view_loss(self.memory.logits(embedded), rows, *owners)
        self.memory.update(embedded.detach(), rows)
        if weight := self.recipe.distillation:
            old = self.old_vectors[batch.rows[: len(pooled)]].to(device)
            losses["distillation"] = weight * (1 - F.cosine_similarity(embedded @ net.axes[self.domain].T, old)).mean()
        return losses

    def _should_regroup(self, progress: float) -> bool:
        """After the first epoch and then now and again, while more training is left than the look would cost."""
        run, epoch = int(self.steps_run), len(self.persons) / PERSONS
        every = max(math.ceil(REGROUP_EPOCHS * epoch), REGROUP_STEPS)
        return run % every == every // 2 and progress * (1 + 2 * LOOK_COST * epoch / run) < 1

    @torch.no_grad()
    def _group(self, pooled: Tensor) -> None:
        if self.recipe.own_normalisation:
            fit_normalisation(self.embedder, self.domain, pooled, 1)
        embedded = self.embedder.identity(pooled, self.domain)
        people = self.grouped(embedded, self.crops[self.persons])
        self.people.copy_(torch.from_numpy(people))
        self.memory.fill(means_of(F.normalize(embedded), views_of(people, self.cameras)))


def _drop_patches(_: nn.Module, __: object, tokens: Tensor) -> Tensor:
    lots = F.pad(torch.rand(len(tokens), tokens.shape[1] - 1), (1, 0), value=-1)  # the class token stays first
    kept = lots.argsort(1)[:, : 1 + round(KEPT_PATCHES * (tokens.shape[1] - 1))]
    return tokens.take_along_dim(kept[..., None].to(tokens.device), 1)
