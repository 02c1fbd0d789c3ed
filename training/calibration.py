"""What a checkpoint stores beside its weights, measured when training ends, so that export needs no pictures."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import astuple
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from torch import Tensor, nn

from mos_model import boxes
from mos_model.crop_embedder import SAMPLE_VECTORS, CropEmbedder
from mos_model.devices import mixed_precision
from mos_model.embedder import ACCEPT_ALL, Embedder
from mos_model.model import Ranges
from mos_model.paper_embedder import PaperEmbedder
from mos_model.resizing import resize
from mos_model.strangers import StrangerTail
from training.data.crop_batches import IdentityPool, draw_candidates
from training.data.records import UNKNOWN, Crop, Scene, load
from training.data.scene_batches import ScenePool

PEOPLE, CROPS_EACH, SCENE_PEOPLE = 768, 3, 400
PEOPLE_REJECTED = 0.005
"""A rejected person is never found, so the threshold gives way until it loses only this share of them."""
SITE_CROPS, FEWEST_CROPS, CROPS_PER_SCENE = 1024, 32, 4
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
    embedder: CropEmbedder, domain: int, identities: IdentityPool, scenes: ScenePool | None, rng: Generator
) -> Ranges:
    """Fill the embedder's buffers for a domain. Without `scenes` it was taught to reject nothing, so it accepts all."""
    crops, people = identities.draw(PEOPLE, CROPS_EACH, rng)
    features, ranges = _measure_features(embedder, domain, crops, rng)
    embedded = embedder.identity(features, domain)
    if isinstance(embedder, Embedder):
        embedder.axes[domain] = principal_axes(embedded, embedder.config.dimensions)
        embedded = F.linear(embedded, embedder.axes[domain])
        embedder.threshold[domain] = _threshold(embedder, domain, scenes, rng)
    vectors = F.normalize(embedded, dim=1)
    # People of two data sets differ by their cameras too, which makes them easier than a site's strangers.
    strangers, origins = np.triu(people[:, None] != people), identities.origins[people]
    if (of_one_set := strangers & (origins[:, None] == origins)).any():
        strangers = of_one_set
    tail = StrangerTail.fit((vectors @ vectors.T).cpu().numpy()[strangers])
    embedder.stranger_tail[domain] = torch.tensor(astuple(tail))
    return ranges


def calibrate_site(embedder: CropEmbedder, domain: int, source: int, site: list[Crop], rng: Generator) -> Ranges:
    """For a domain without labels. What needs them is taken from the domain `source`, which is calibrated already."""
    embedder.stranger_tail[domain] = embedder.stranger_tail[source]
    if isinstance(embedder, Embedder):
        embedder.axes[domain], embedder.threshold[domain] = embedder.axes[source], embedder.threshold[source]
    crops = [load(site[row].source) for row in rng.permutation(len(site))[:SITE_CROPS]]
    return _measure_features(embedder, domain, crops, rng)[1]


def calibrate_scenes(embedder: PaperEmbedder, domain: int, scenes: list[Scene], most: int, rng: Generator) -> Ranges:
    """From about `most` crops of the scenes' boxes. Strangers share a scene, or have different identities."""
    crops, origins, people = list[np.ndarray](), list[int](), list[int]()
    for number in rng.permutation([n for n, scene in enumerate(scenes) if len(scene.boxes)]):
        scene, picture = scenes[number], load(scenes[number].source)
        for row in rng.permutation(len(scene.boxes))[:CROPS_PER_SCENE]:
            crops.append(boxes.cut(picture, scene.boxes[row]).copy())
            origins.append(number)
            people.append(scene.people[row])
        if len(crops) >= np.clip(most, FEWEST_CROPS, SITE_CROPS):
            break
    if len(crops) < 2:
        return {}
    features, ranges = _measure_features(embedder, domain, crops, rng)
    vectors, where, who = embedder.crop_vectors(features, domain), np.array(origins), np.array(people)
    named = (who[:, None] != who) & (np.minimum(who[:, None], who) != UNKNOWN)
    if (strangers := np.triu(named | (where[:, None] == where), 1)).any():
        tail = StrangerTail.fit((vectors @ vectors.T).cpu().numpy()[strangers])
        embedder.stranger_tail[domain] = torch.tensor(astuple(tail))
    return ranges


def pooled_features(embedder: CropEmbedder, domain: int, crops: list[np.ndarray]) -> Tensor:
    return _in_batches(embedder, crops, lambda batch: embedder.features(batch, domain).pooled)


def principal_axes(rows: Tensor, count: int) -> Tensor:
    """(count, width): the orthonormal axes that keep most of the rows' length."""
    rows = rows.cpu().double()
    return torch.linalg.eigh(rows.T @ rows).eigenvectors.flip(1)[:, :count].T.float()


def _measure_features(
    embedder: CropEmbedder, domain: int, crops: list[np.ndarray], rng: Generator
) -> tuple[Tensor, Ranges]:
    with activation_ranges(embedder) as ranges:
        features = pooled_features(embedder, domain, crops)
    embedder.feature_deviation[domain], embedder.feature_mean[domain] = torch.std_mean(features, 0)
    embedder.sample_features[domain] = features[np.resize(rng.permutation(len(features)), SAMPLE_VECTORS)]
    return features, ranges


def _threshold(embedder: Embedder, domain: int, scenes: ScenePool | None, rng: Generator) -> float:
    if not (scenes and (found := draw_candidates(scenes, SCENE_PEOPLE, True, rng))):
        return ACCEPT_ALL
    routes = embedder.routes(domain)
    detection = _in_batches(embedder, found, lambda batch: embedder.mix(batch, domain, routes)[0])
    return min(float(embedder.embedding.person_logit(detection, domain).quantile(PEOPLE_REJECTED)), 0)


def _in_batches(embedder: CropEmbedder, crops: list[np.ndarray], compute: Callable[[Tensor], Tensor]) -> Tensor:
    device, config = embedder.feature_mean.device, embedder.config
    pixels = torch.from_numpy(np.stack([resize(crop, config.crop_width, config.crop_height) for crop in crops]))
    with mixed_precision(device):
        return torch.cat([compute(batch.to(device)) for batch in pixels.split(BATCH)]).float()
