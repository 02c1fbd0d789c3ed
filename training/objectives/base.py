"""What the loop asks of an objective."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, Generic, TypeVar

from numpy.random import Generator
from torch import Tensor, nn

from mos_model.model import Ranges

Batch = TypeVar("Batch")
ParameterGroup = dict[str, Any]


class Objective(nn.Module, ABC, Generic[Batch]):
    """Holds the part of the model that it trains, and whatever only training needs, such as a classifier."""

    @abstractmethod
    def parameter_groups(self) -> list[ParameterGroup]:
        """The optimiser's groups, each with its peak rate."""

    @abstractmethod
    def draw(self, rng: Generator) -> Batch:
        """A batch that depends on `rng` alone. It may be called in another process."""

    def parts(self, batch: Batch) -> Sequence[Batch]:
        """To accumulate gradients: `losses` gets each part in turn, and the step follows their mean."""
        return [batch]

    @abstractmethod
    def losses(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        """Weighted losses, by name. `progress` runs from 0 to 1."""

    @abstractmethod
    def finish(self, rng: Generator) -> Ranges:
        """Measure what the checkpoint stores beside its weights, and return its layers' activation ranges."""

    def notes(self) -> dict[str, Any]:
        """Anything else for the metrics log."""
        return {}


def groups(parameters: Iterable[nn.Parameter], rate: float, decay: float) -> list[ParameterGroup]:
    """Matrices decay; biases and scales do not."""
    listed = list(parameters)
    return [
        {"params": [p for p in listed if p.dim() > 1], "lr": rate, "weight_decay": decay},
        {"params": [p for p in listed if p.dim() <= 1], "lr": rate, "weight_decay": 0.0},
    ]
