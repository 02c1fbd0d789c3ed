"""The parts of an adaptation, each of which can be switched off to measure it."""

from dataclasses import dataclass

DEFAULT_MINUTES = 15.0


@dataclass(frozen=True)
class Recipe:
    training: bool = True
    """Without it, only the site's normalisation, projection and detection are fitted."""
    camera_debiasing: bool = True
    """Of the clustering."""
    own_normalisation: bool = True
    own_routes: bool = True
    counterparts: bool = True
    """With their contrastive alignment."""
    projection: bool = True
    detection: bool = True
    interpolation: bool = True
    distillation: float = 0.0
    """The weight of a loss that holds each vector to the old model's."""
    rank: int = 0
    """Of each matrix's update. Zero leaves it free."""
    steps: int | None = None
    rate: float | None = None
    """By default, both follow the size of the site."""
