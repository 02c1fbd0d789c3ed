"""The site's own normalisation and projection, fitted in closed form."""

import numpy as np
import torch
from torch import Tensor, nn

from mos_model.embedder import Embedder
from training.calibration import principal_axes
from training.site.people import means_of

SOURCE_DOMAIN = 0
DAMPING, DAMPING_PEOPLE = 0.3, 100
"""A direction in which one person varies v times as much as in the mean direction is shrunk by √(1 + the first × v).
The second is the number of people at which half of that applies: fitted to fewer, it costs other sites their mAP."""


def identity_norm(embedder: Embedder, domain: int) -> nn.Module:
    return embedder.embedding.identity_norm.layers[domain]


@torch.no_grad()
def fit_normalisation(embedder: Embedder, domain: int, pooled: Tensor, share: float) -> None:
    """The variance moves only by `share`: a few people vary in fewer ways than those to come."""
    own, source = (dict(identity_norm(embedder, number).named_buffers()) for number in (domain, SOURCE_DOMAIN))
    variance, mean = torch.var_mean(pooled, 0, correction=0)
    own["running_mean"].copy_(mean)
    own["running_var"].copy_(source["running_var"].lerp(variance, share))
    embedder.feature_mean[domain], embedder.feature_deviation[domain] = mean, variance.sqrt()


@torch.no_grad()
def fit_projection(
    embedder: Embedder, domain: int, pooled: Tensor, people: np.ndarray, cameras: np.ndarray, share: float
) -> None:
    """Choose the axes between the source's and, by `share`, the site's. Damp those of pose and of the cameras."""
    embedded, source = embedder.identity(pooled, domain), embedder.axes[SOURCE_DOMAIN]
    both = [share**0.5 * embedded / embedded.norm().clamp(min=1e-9), (1 - share) ** 0.5 * source / source.norm()]
    axes = principal_axes(torch.cat(both), len(source)).to(source)
    embedder.axes[domain] = damping(embedded @ axes.T, people, cameras) @ axes


def damping(vectors: Tensor, people: np.ndarray, cameras: np.ndarray) -> Tensor:
    """A symmetric matrix that shrinks the directions in which one person's crops, and the cameras' means, differ."""
    people, cameras = (np.unique(column, return_inverse=True)[1] for column in (people, cameras))
    within, biases = vectors - means_of(vectors, people)[people], means_of(vectors, cameras)[cameras] - vectors.mean(0)
    scatter = within.T @ within / max(len(people) - people.max() - 1, 1) + biases.T @ biases / len(biases)
    variances, directions = torch.linalg.eigh(scatter.double())
    relative = variances.clamp(min=0) / variances.mean().clamp(min=1e-9)
    strength = DAMPING * (people.max() + 1) / (people.max() + 1 + DAMPING_PEOPLE)
    return ((directions * (1 + float(strength) * relative).rsqrt()) @ directions.T).to(vectors)
