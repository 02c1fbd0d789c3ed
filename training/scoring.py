"""Running a bundle over labelled scenes, and scoring what it answers."""

from collections import defaultdict

import numpy as np
from tqdm import tqdm

from export.bundle import Bundle
from mos_model import boxes
from training.data.records import UNKNOWN, Scene, load
from training.metrics.detection import detection_scores, heeded, tall_recall
from training.metrics.search import SearchQuery, search_scores

SCENE_EVERY_S = 0.5
QUERIES_PER_PERSON = 4
NEAR_QUERY_S = 2.0
"""In a sequence, scenes this close to a query's own are near duplicates of it, and are not searched."""
SMALLEST_QUERY = 40


def _thinned(scenes: list[Scene]) -> list[Scene]:
    """A sequence's frames are much alike, so only the first of each `SCENE_EVERY_S` is scored."""
    firsts: dict[float, Scene] = {}
    for number, scene in enumerate(scenes):
        firsts.setdefault(number if scene.time is None else scene.time // SCENE_EVERY_S, scene)
    return list(firsts.values())


def score_scenes(bundle: Bundle, scenes: list[Scene]) -> dict[str, float]:
    """Shares from 0 to 1, and counts as integers."""
    scenes = _thinned(scenes)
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
