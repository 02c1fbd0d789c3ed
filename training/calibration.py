"""What a checkpoint stores beside its weights, measured when training ends, so that export needs no pictures."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import astuple
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from torch import Tensor, nn

from mos_model.compact import Ranges
from mos_model.devices import mixed_precision
from mos_model.embedder import ACCEPT_ALL, SAMPLE_VECTORS, Embedder
from mos_model.resizing import resize
from mos_model.strangers import StrangerTail
from training.data.crop_batches import IdentityPool, draw_candidates
from training.data.scene_batches import ScenePool

PEOPLE, CROPS_EACH, SCENE_PEOPLE = 768, 3, 400
PEOPLE_REJECTED = 0.005
"""A rejected person is never found, so the threshold gives way until it loses only this share of them."""
BATCH = 64


@contextmanager
def activation_ranges(module: nn.Module) -> Iterator[Ranges]:
    """The ranges of each convolution and linear layer, over the block's forward passes."""
    ranges: Ranges = {}

    def widen(name: str, _: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        seen = [float(edge) for x in (inputs[0], output) for edge in x.aminmax()]
        picks = min, max, min, max
        ranges[name] = [pick(a, b) for pick, a, b in zip(picks, seen, ranges.get(name, seen), strict=True)]

    with ExitStack() as hooks:
        for name, layer in module.named_modules():
            if isinstance(layer, nn.Conv2d | nn.Linear):
                hooks.enter_context(layer.register_forward_hook(partial(widen, name)))
        yield ranges


def calibrate(
    embedder: Embedder, domain: int, identities: IdentityPool, scenes: ScenePool | None, rng: Generator
) -> Ranges:
    """Fill the embedder's buffers for a domain. Without `scenes` it was taught to reject nothing, so it accepts all."""
    crops, people = identities.draw(PEOPLE, CROPS_EACH, rng)
    with activation_ranges(embedder) as ranges:
        _, features = _mix(embedder, domain, crops)
    embedder.feature_deviation[domain], embedder.feature_mean[domain] = torch.std_mean(features, 0)
    embedder.sample_features[domain] = features[np.resize(rng.permutation(len(features)), SAMPLE_VECTORS)]

    embedded = embedder.embedding.identity(features, domain)
    embedder.axes[domain] = principal_axes(embedded, embedder.config.dimensions)
    vectors = F.normalize(F.linear(embedded, embedder.axes[domain]), dim=1)
    # People of two data sets differ by their cameras too, which makes them easier than a site's strangers.
    strangers, origins = np.triu(people[:, None] != people), identities.origins[people]
    if (of_one_set := strangers & (origins[:, None] == origins)).any():
        strangers = of_one_set
    tail = StrangerTail.fit((vectors @ vectors.T).cpu().numpy()[strangers])
    embedder.stranger_tail[domain] = torch.tensor(astuple(tail))

    embedder.threshold[domain] = ACCEPT_ALL
    if scenes and (found := draw_candidates(scenes, SCENE_PEOPLE, True, rng)):
        logits = embedder.embedding.person_logit(_mix(embedder, domain, found)[0], domain)
        embedder.threshold[domain] = logits.quantile(PEOPLE_REJECTED).clamp(max=0)
    return ranges


def principal_axes(rows: Tensor, count: int) -> Tensor:
    """(count, width): the orthonormal axes that keep most of the rows' length."""
    rows = rows.cpu().double()
    return torch.linalg.eigh(rows.T @ rows).eigenvectors.flip(1)[:, :count].T.float()


def _mix(embedder: Embedder, domain: int, crops: list[np.ndarray]) -> tuple[Tensor, Tensor]:
    device, config, routes = embedder.axes.device, embedder.config, embedder.mixture.routes(domain)
    pixels = torch.from_numpy(np.stack([resize(crop, config.crop_width, config.crop_height) for crop in crops]))
    with mixed_precision(device):
        parts = [torch.stack(embedder.mix(batch.to(device), domain, routes)) for batch in pixels.split(BATCH)]
    detection, identity = torch.cat(parts, 1).float()
    return detection, identity
