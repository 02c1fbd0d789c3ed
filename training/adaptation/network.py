"""What MoS's adaptation asks of a preset."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import torch
from numpy.random import Generator
from torch import Tensor, nn

from mos_model.mixture import Mixture, Routes
from mos_model.model import Model, Ranges
from training.data.records import Scene
from training.losses.adversarial import Looks
from training.objectives.base import ParameterGroup
from training.pseudo_boxes import Found


class Taught(NamedTuple):
    """The regions that were sampled around true or pseudo boxes."""

    losses: dict[str, Tensor]
    """Of detection, with the weights that they have on the source."""
    pooled: Tensor
    """The identity mixture."""
    vectors: Tensor
    labels: Tensor
    """For each region, the person of its box, or `BACKGROUND`."""


class Network(nn.Module, ABC):
    """Where `routes` is None, the router chooses for each region."""

    model: Model
    vector_width: int
    look_widths: tuple[int, int, int]
    """The channels of a `Looks`."""

    @property
    def mixture(self) -> Mixture:
        return next(part for part in self.model.modules() if isinstance(part, Mixture))

    @property
    def device(self) -> torch.device:
        return self.model.embedder.feature_mean.device

    @abstractmethod
    def parameter_groups(self, discriminators: nn.Module) -> list[ParameterGroup]: ...

    @staticmethod
    @abstractmethod
    def optimiser(groups: list[ParameterGroup]) -> torch.optim.Optimizer: ...

    @abstractmethod
    def see(
        self, scenes: Sequence[Scene], taught: list[int], domain: int, routes: Routes | None, rng: Generator, look: bool
    ) -> tuple[Taught | None, Looks | None]:
        """A training pass. Only the scenes at the places `taught` have labels that count."""

    @abstractmethod
    def identity_sums(self, scenes: Iterable[Scene], people: int, domain: int) -> Tensor:
        """(people + 1, vector_width): each person's vectors, summed. The last row is the unlabelled people's."""

    @abstractmethod
    def find(self, scenes: Iterable[Scene], domain: int, routes: Routes | None) -> list[Found]:
        """In evaluation mode."""

    @abstractmethod
    def calibrate(self, scenes: list[Scene], domain: int, most: int, rng: Generator) -> Ranges:
        """Measure what a checkpoint stores of a domain, on about `most` of the scenes' boxes."""
