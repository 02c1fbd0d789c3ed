"""What a model answers to a few of a data set's queries."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import RandomState

from export.bundle import Bundle
from mos_model.errors import MosError
from training.data.recognise import read_data
from training.data.records import Crop, Scene, Search, load
from training.data.scene_labels import cut_out
from training.data.searches import scene_test
from training.metrics.search import Sightings
from training.scoring import embed_people, find_sightings


class Sample(NamedTuple):
    scenes: list[Scene]
    queries: list[Crop]
    searches: list[Search]


class Result(NamedTuple):
    crop: np.ndarray
    score: float
    true: bool


def sample_searches(path: Path, queries: int, scenes: int, seed: int) -> Sample:
    """Some queries of the first data set's standard protocol, with their galleries cut to about `scenes` in all.

    Scenes that hold a query's person take up to half of those, and each query keeps at least one.
    """
    data, rng = read_data(path)[0], RandomState(seed)
    test = scene_test(data)
    places = rng.permutation(len(test.queries))
    asked: list[tuple[int, Crop, Search]] = []
    for place, query, search in zip(places, test.queries, test.protocols[0].searches(), strict=True):
        if search.targets:
            asked = sorted([*asked, (place, query, search)], key=lambda one: one[0])[:queries]
    if not asked:
        raise MosError(f"{data.path} shows nobody in two scenes. Name scenes with identities, such as PRW or a clip.")
    each = max(scenes // (2 * len(asked)), 1)
    kept = {n for *_, search in asked for n in rng.permutation([n for n, _ in search.targets])[:each].tolist()}
    others = np.setdiff1d(np.concatenate([search.gallery for *_, search in asked]), list(kept))
    kept |= set(rng.permutation(others)[: max(scenes - len(kept), 0)].tolist())
    numbers = {old: new for new, old in enumerate(sorted(kept))}
    searches = [
        Search(
            np.array([numbers[n] for n in search.gallery.tolist() if n in kept]),
            [(numbers[n], labels) for n, labels in search.targets if n in kept],
        )
        for *_, search in asked
    ]
    return Sample([test.scenes[n] for n in numbers], [query for _, query, _ in asked], searches)


def best_results(bundle: Bundle, sample: Sample, top: int) -> list[list[Result]]:
    """For each query, best first. As in the scores, a wrong result goes before a right one that it ties with."""
    sightings, _ = find_sightings(bundle, sample.scenes)
    results = []
    for vector, search in zip(embed_people(bundle, sample.queries), sample.searches, strict=True):
        rows, scores, true = sightings.answer(vector, search)
        best = np.lexsort((true, -scores))[:top]
        results.append([Result(_crop(sample, sightings, rows[n]), float(scores[n]), bool(true[n])) for n in best])
    return results


def _crop(sample: Sample, sightings: Sightings, row: int) -> np.ndarray:
    return load(cut_out(sample.scenes[sightings.scenes[row]], sightings.boxes[row], 0).source)
