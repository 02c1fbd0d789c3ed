"""MoS's total loss: DAPS's, on a labelled source and an unlabelled site, with the contrastive alignment."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from torch import Tensor, nn
from tqdm import tqdm

from mos_model.command import say
from mos_model.devices import mixed_precision
from mos_model.domain_norm import PerDomain
from mos_model.mixture import Routes
from mos_model.model import Ranges
from mos_model.router import TASKS
from training.adaptation.network import Network, Taught
from training.adaptation.plan import Plan
from training.data.records import UNKNOWN, Scene
from training.loop import LOG_EVERY
from training.losses import alignment
from training.losses.adversarial import Discriminators
from training.losses.counterparts import RunningMoments, counterparts, embed_pairs
from training.memory import Memory
from training.objectives.base import Objective, ParameterGroup
from training.objectives.embedding import FREEZE_ROUTES_AT
from training.pseudo_boxes import PseudoBoxes

SIDES = SOURCE, TARGET = "source", "target"
TARGET_DETECTION_WEIGHT = 0.1
PASS_SHARE = 0.1
"""Of the time that is left: the most that one pass over a side's scenes may take."""


@dataclass(frozen=True)
class Draw:
    """Scenes by their numbers. A loader's copy of the pseudo boxes would be stale, so they are read in the step."""

    source: np.ndarray
    site: np.ndarray
    seed: int
    part: int = 0


class Mos(Objective[Draw]):
    """`prepare` it before its first step.

    The memory has a row for each source person, one that the unlabelled ones share, and the rows of `PseudoBoxes`.
    """

    steps_taken: Tensor
    labelled_at: Tensor
    gradient_cosine: Tensor
    data_sizes: Tensor

    def __init__(
        self,
        network: Network,
        domains: dict[str, int],
        source: list[Scene],
        people: int,
        site: list[Scene],
        plan: Plan,
        deadline: float = math.inf,
    ) -> None:
        """The source's `people` are numbered from zero. Without a `TARGET` in `domains`, the source alone trains."""
        super().__init__()
        self.network, self.domains, self.plan, self.deadline = network, domains, plan, deadline
        self.source, self.people, self.site = source, people, site
        self.memory = Memory(network.vector_width)
        self.pseudo = PseudoBoxes(people + 1, plan.direction.thresholds)
        self.discriminators = Discriminators(*network.look_widths, plan.balance)
        self.moments = nn.ModuleDict({side: RunningMoments(network.model.embedder.feature_width) for side in SIDES})
        self.negatives = nn.ModuleDict(
            {side: alignment.Negatives(plan.negatives, network.vector_width) for side in SIDES}
        )
        self.positives: list[Tensor] = []
        for name in ("steps_taken", "labelled_at", "gradient_cosine"):
            self.register_buffer(name, torch.tensor(0.0, dtype=torch.float64))
        self.register_buffer("data_sizes", torch.tensor([len(source), people, len(site)]))
        self.register_load_state_dict_pre_hook(_check_same_data)

    @torch.no_grad()
    def prepare(self) -> None:
        """Start each source person's row at their mean. One who is missed starts at their first batch."""
        self.eval()
        scenes = (self.source[n] for n in self._timely(len(self.source), "Filling the memory"))
        self.memory.fill(self.network.identity_sums(scenes, self.people, self.domains[SOURCE]))

    def parameter_groups(self) -> list[ParameterGroup]:
        return self.network.parameter_groups(self.discriminators)

    def draw(self, rng: Generator) -> Draw:
        source, site = (np.resize(rng.permutation(len(own)), self.plan.batch) for own in (self.source, self.site))
        return Draw(source, site, int(rng.integers(2**32)))

    def parts(self, batch: Draw) -> list[Draw]:
        count = self.plan.parts
        return [Draw(batch.source[n::count], batch.site[n::count], batch.seed, n) for n in range(count)]

    def losses(self, batch: Draw, progress: float) -> dict[str, Tensor]:
        if not batch.part:
            self._begin_step(progress)
        rng, adapts = np.random.default_rng([batch.seed, batch.part]), TARGET in self.domains
        losses, seen = dict[str, Tensor](), dict[str, Taught]()
        for side, domain in self.domains.items():
            scenes = [self.source[n] for n in batch.source] if side == SOURCE else self._labelled(batch.site)
            labelled = [n for n, scene in enumerate(scenes) if side == SOURCE or len(scene.boxes)]
            taught, looks = self.network.see(scenes, labelled, domain, self._routes(domain, progress), rng, adapts)
            if looks:
                aligning = self.discriminators(looks, side == SOURCE)
                losses |= {name: losses.get(name, 0) + loss for name, loss in aligning.items()}
            if taught:
                seen[side] = taught
        losses |= self._task_losses(seen, measure=not batch.part and self._is_measured())
        if self.plan.counterparts and len(seen) == len(SIDES):
            losses["contrastive"] = alignment.WEIGHT * self._contrastive(seen)
        return losses

    def notes(self) -> dict[str, Any]:
        notes: dict[str, Any] = {
            f"{side}_{task}_gates": [round(gate, 3) for gate in gates]
            for side, domain in self.domains.items()
            for task, gates in zip(TASKS, self.network.mixture.mean_gates[domain].tolist(), strict=True)
        }
        notes["gradient_cosine"] = round(self.gradient_cosine.item(), 4)
        if self.positives:
            notes["counterpart_cosine"] = round(torch.stack(self.positives).mean().item(), 4)
            self.positives.clear()
        return notes | self.pseudo.notes()

    def finish(self, rng: Generator) -> Ranges:
        """Of the last domain. The source's are stored on the way, and its scenes stand in if nobody was found."""
        network, most = self.network, self.plan.steps * self.plan.batch
        ranges = network.calibrate(self.source, self.domains[SOURCE], most, rng)
        if TARGET not in self.domains:
            return ranges
        network.model.activation_ranges[network.model.ranges_key(self.domains[SOURCE])] = ranges
        site = [replace(s, people=np.full(len(s.boxes), UNKNOWN)) for s in self._labelled(np.arange(len(self.site)))]
        return network.calibrate(site if len(self.pseudo.boxes) > 1 else self.source, self.domains[TARGET], most, rng)

    def _labelled(self, numbers: np.ndarray) -> list[Scene]:
        return [self.pseudo.labelled(n, self.site[n]) for n in numbers]

    def _routes(self, domain: int, progress: float) -> Routes | None:
        return None if self.plan.live_routes or progress < FREEZE_ROUTES_AT else self.network.mixture.routes(domain)

    def _is_measured(self) -> bool:
        """The steps that end a line of the log, and the first, since a run that skips steps may end at any."""
        return (taken := int(self.steps_taken)) in (1, self.plan.steps) or not taken % LOG_EVERY

    def _begin_step(self, progress: float) -> None:
        """An epoch counts the steps that were taken, so skipping steps does not bring the labellings closer."""
        due = not len(self.pseudo.counts) or self.steps_taken - self.labelled_at >= self.plan.epoch_steps
        if TARGET in self.domains and progress >= self.plan.start and due:
            self._label_site(progress)
            self.labelled_at.copy_(self.steps_taken)
        self.steps_taken += 1

    @torch.no_grad()
    def _label_site(self, progress: float) -> None:
        target, numbers = self.domains[TARGET], list[int]()
        if not len(self.pseudo.counts):  # so far, only the discriminators have taught the site's scales and shifts
            for norm in self.network.modules():
                if isinstance(norm, PerDomain) and len(norm.layers) > target:
                    for name, parameter in norm.layers[self.domains[SOURCE]].named_parameters():
                        norm.layers[target].get_parameter(name).copy_(parameter)

        def scenes() -> Iterator[Scene]:
            for number in self._timely(len(self.site), "Labelling the site"):
                numbers.append(number)
                yield self.site[number]

        self.eval()
        with mixed_precision(self.network.device):
            found = self.network.find(scenes(), target, self._routes(target, progress))
        torch.clear_autocast_cache()  # the weights that were cast here would carry no gradient in the step
        self.train()
        with torch.autocast(self.network.device.type, enabled=False):
            self.pseudo.renew(dict(zip(numbers, found, strict=True)), self.memory)
        if not len(self.pseudo.boxes):
            say(
                f"Nobody on the site scored {self.pseudo.thresholds.confident}, so this epoch has no self-training "
                "and no counterparts. If that stays so, train for longer or lower --confident."
            )

    def _timely(self, count: int, title: str) -> Iterator[int]:
        """Every number, in a fixed and shuffled order, for as long as a pass may take."""
        now = time.monotonic()
        for number in tqdm(np.random.default_rng(0).permutation(count).tolist(), title, unit="scene", leave=False):
            yield number
            if time.monotonic() - now > PASS_SHARE * (self.deadline - now):
                break

    def _task_losses(self, seen: dict[str, Taught], measure: bool) -> dict[str, Tensor]:
        detection, identity = dict[str, Tensor](), dict[str, Tensor]()
        for side, taught in seen.items():
            weights = (1, 1) if side == SOURCE else (TARGET_DETECTION_WEIGHT, self.plan.direction.identity_weight)
            detection |= {f"{side}_{name}": weights[0] * loss for name, loss in taught.losses.items()}
            identity[f"{side}_identity"] = weights[1] * self.memory(taught.vectors, taught.labels)
        for taught in seen.values():
            self.memory.update(taught.vectors, taught.labels.where(taught.labels != UNKNOWN, self.people))
        if measure:
            self.gradient_cosine.copy_(gradient_cosine(detection, identity, self.network.mixture.blocks))
        return detection | identity

    def _contrastive(self, seen: dict[str, Taught]) -> Tensor:
        """Eq. 7 in both directions."""
        embedder, terms = self.network.model.embedder, []
        with torch.autocast(self.network.device.type, enabled=False):
            moments = {side: self.moments[side](seen[side].pooled) for side in SIDES}
            for own, other in (SIDES, SIDES[::-1]):
                anchors = seen[own]
                restyled = counterparts(anchors.pooled, moments[own], moments[other])
                embed = partial(embedder.identity, domain=self.domains[own])
                _, partners = embed_pairs(embed, embedder, anchors.pooled, restyled, learn=False)
                others = self.negatives[other](seen[other].vectors)
                terms.append(alignment.contrastive_alignment(anchors.vectors, partners, others, self.plan.negatives))
                self.positives.append(F.cosine_similarity(anchors.vectors, partners).detach().mean().nan_to_num())
        return torch.stack(terms).sum()


def gradient_cosine(first: dict[str, Tensor], second: dict[str, Tensor], shared: nn.Module) -> Tensor:
    """Between the gradients of two sums of losses. Zero if either has none."""
    weights, gradients = [p for p in shared.parameters() if p.requires_grad], []
    for losses in (first, second):
        total = torch.stack(list(losses.values())).sum()
        with torch.autocast(total.device.type, enabled=False):
            own = torch.autograd.grad(total, weights, retain_graph=True, materialize_grads=True)
        gradients.append(F.normalize(torch.cat([gradient.flatten() for gradient in own]), dim=0))
    return (gradients[0] * gradients[1]).sum().nan_to_num()


def _check_same_data(objective: Mos, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    if state[prefix + "data_sizes"].tolist() != objective.data_sizes.tolist():
        raise ValueError("the scenes are not those that the run began with")
