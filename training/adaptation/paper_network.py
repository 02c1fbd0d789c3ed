"""The `paper` preset under MoS's adaptation."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat

import torch
import torch.nn.functional as F
from numpy.random import Generator
from torch import Tensor, nn

from mos_model.mixture import Routes
from mos_model.model import Ranges
from mos_model.paper import PaperModel
from training.adaptation.network import Network, Taught
from training.calibration import calibrate_scenes
from training.data.records import Scene
from training.data.whole_scenes import as_input, stack
from training.losses.adversarial import Looks
from training.losses.two_stage import detection_losses
from training.objectives.base import ParameterGroup
from training.objectives.searching import identity_sums
from training.paper_recipe import DECAY, Recipe, sgd
from training.pseudo_boxes import Found


class PaperNetwork(Network):
    model: PaperModel
    optimiser = staticmethod(sgd)

    def __init__(self, model: PaperModel, recipe: Recipe) -> None:
        super().__init__()
        self.model, self.recipe = model.to(memory_format=torch.channels_last), recipe
        self.vector_width, width = model.network.dimensions, model.network.map_width
        self.look_widths = width, 2 * width, self.vector_width
        model.embedder.freeze(recipe.frozen)

    def parameter_groups(self, discriminators: nn.Module) -> list[ParameterGroup]:
        trained = [p for p in (*self.parameters(), *discriminators.parameters()) if p.requires_grad]
        return [{"params": trained, "lr": self.recipe.rate, "weight_decay": DECAY}]

    def see(
        self, scenes: Sequence[Scene], taught: list[int], domain: int, routes: Routes | None, rng: Generator, look: bool
    ) -> tuple[Taught | None, Looks | None]:
        model, flips = self.model, (rng.random(len(scenes)) < 0.5).tolist()
        with ThreadPoolExecutor() as pool:
            inputs = list(pool.map(as_input, scenes, repeat(model.network.size), flips))
        pixels, extents, truths = stack(inputs, self.device)
        maps = model.maps(pixels)
        proposals = model.propose(maps, extents)
        looks = self._look(maps, proposals.boxes, domain, routes) if look else None
        if not taught:
            return None, looks
        proposals = proposals._replace(
            boxes=[proposals.boxes[n] for n in taught],
            extents=extents[taught],
            logits=proposals.logits[taught],
            deltas=proposals.deltas[taught],
        )
        losses, embedded, labels = detection_losses(
            model, maps[taught], proposals, [truths[n] for n in taught], domain, routes, self.recipe.regions
        )
        return Taught(losses, embedded.pooled, embedded.vectors, labels), looks

    def identity_sums(self, scenes: Iterable[Scene], people: int, domain: int) -> Tensor:
        return identity_sums(self.model, scenes, people, domain)

    def find(self, scenes: Iterable[Scene], domain: int, routes: Routes | None) -> list[Found]:
        found = []
        for scene in scenes:
            shown = as_input(scene, self.model.network.size)
            pixels, extents, _ = stack([shown], self.device)
            ((boxes, scores, vectors),) = self.model.detect(self.model.maps(pixels), extents, domain, routes)
            found.append(Found(boxes.cpu().numpy() / shown.scale, scores.cpu().numpy(), vectors))
        return found

    def calibrate(self, scenes: list[Scene], domain: int, most: int, rng: Generator) -> Ranges:
        return calibrate_scenes(self.model.embedder, domain, scenes, most, rng)

    def _look(self, maps: Tensor, proposed: list[Tensor], domain: int, routes: Routes | None) -> Looks:
        """A pass of its own, on random proposals, so that labels play no part. It takes the true domain's norms."""
        boxes = [own[torch.randperm(len(own))[: self.recipe.regions]] for own in proposed]
        pictures = torch.cat([torch.full((len(own),), n, device=self.device) for n, own in enumerate(boxes)])
        second = F.normalize(self.model.second_head(maps, boxes, domain, routes).detection, dim=1)
        return Looks(maps, pictures, self.model.first_head(maps, boxes).pooled, second)
