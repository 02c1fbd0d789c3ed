"""Running a bundle over a data set, and scoring what it answers."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from tqdm import tqdm

from export.bundle import GPU_BATCH, Bundle
from mos_model import boxes
from mos_model.errors import MosError
from training.data.records import UNKNOWN, Crop, DataSet, Scene, load
from training.metrics.detection import detection_scores, heeded, tall_recall
from training.metrics.retrieval import market_scores
from training.metrics.search import SearchQuery, search_scores

SCENE_EVERY_S = 0.5
QUERIES_PER_PERSON = 4
NEAR_QUERY_S = 2.0
"""In a sequence, scenes this close to a query's own are near duplicates of it, and are not searched."""
SMALLEST_QUERY = 40


def score(bundle: Bundle, data: DataSet) -> dict[str, float]:
    """Shares from 0 to 1, and counts as integers."""
    if data.scenes:
        return _score_scenes(bundle, _thinned(data.scenes))
    if not (data.query and data.gallery):
        raise MosError(f"{data.path} has no queries and gallery to score. Name a data set with its test split.")
    return market_scores(*_embed(bundle, data.query), *_embed(bundle, data.gallery))


def _embed(bundle: Bundle, crops: Sequence[Crop]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Vectors, people and cameras."""
    vectors = []
    with tqdm(total=len(crops), unit="crop", desc="Embedding", mininterval=1, leave=False) as bar:
        for start in range(0, len(crops), GPU_BATCH):
            vectors.append(bundle.embed([load(crop.source) for crop in crops[start : start + GPU_BATCH]])[0])
            bar.update(len(vectors[-1]))
    return np.concatenate(vectors), np.array([c.person for c in crops]), np.array([c.camera for c in crops])


def _thinned(scenes: list[Scene]) -> list[Scene]:
    """A sequence's frames are much alike, so only the first of each `SCENE_EVERY_S` is scored."""
    firsts: dict[float, Scene] = {}
    for number, scene in enumerate(scenes):
        firsts.setdefault(number if scene.time is None else scene.time // SCENE_EVERY_S, scene)
    return list(firsts.values())


def _score_scenes(bundle: Bundle, scenes: list[Scene]) -> dict[str, float]:
    found, confidences, vectors, heights = [], [], [], []
    for scene in tqdm(scenes, unit="scene", desc="Searching", mininterval=1, leave=False):
        pixels = load(scene.source)
        proposed, confidence = bundle.find_people(pixels)
        embedded, margins = bundle.embed([boxes.cut(pixels, box) for box in proposed])
        kept = np.flatnonzero(margins >= 0)
        kept = kept[heeded(scene, proposed[kept])]
        found.append(proposed[kept])
        confidences.append(confidence[kept])
        vectors.append(embedded[kept])
        heights.append(len(pixels))
    scores = {"scenes": len(scenes)} | detection_scores(scenes, found, confidences)
    if (tall := tall_recall(scenes, found, heights)) is not None:
        scores["tall_recall"] = tall
    queries = _queries(bundle, scenes)
    searched = search_scores(scenes, found, vectors, queries)
    return scores | searched if searched["skipped"] < len(queries) else scores


def _queries(bundle: Bundle, scenes: list[Scene]) -> list[SearchQuery]:
    """Labelled boxes of each person, spread evenly over their time in view."""
    seen = defaultdict(list)
    for number, scene in enumerate(scenes):
        for person, box in zip(scene.people.tolist(), scene.boxes, strict=True):
            if person != UNKNOWN and boxes.sizes(box)[1] >= SMALLEST_QUERY:
                seen[person].append((number, box))
    times, queries = np.array([scene.time or 0 for scene in scenes]), []
    for person, places in seen.items():
        for pick in np.unique(np.linspace(0, len(places) - 1, QUERIES_PER_PERSON).round().astype(int)):
            number, box = places[pick]
            if len(gallery := np.flatnonzero(np.abs(times - times[number]) >= NEAR_QUERY_S)):
                (vector,), _ = bundle.embed([boxes.cut(load(scenes[number].source), box)])
                queries.append(SearchQuery(vector, person, gallery))
    return queries
