"""Running a bundle over labelled scenes, each once, and scoring what it answers by each of the set's protocols."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np
from tqdm import tqdm

from export.bundle import Bundle
from mos_model.errors import MosError
from training.data.records import Crop, Cutout, DataSet, Scene, SceneProtocol, SceneTest, load
from training.data.searches import drawn_test, scene_test
from training.metrics.detection import detection_scores, heeded, tall_recall
from training.metrics.search import Sightings, search_scores


def score_scenes(bundle: Bundle, data: DataSet | Sequence[Scene]) -> dict[str, float]:
    """By the standard protocol. Shares from 0 to 1, and counts as integers."""
    test = scene_test(data) if isinstance(data, DataSet) else drawn_test(data)
    return next(score_protocols(bundle, test, test.protocols[:1]))[1]


def chosen_protocols(data: DataSet, test: SceneTest, gallery_sizes: Collection[int]) -> list[SceneProtocol]:
    """Those of these sizes. By default, a set with several gallery sizes is scored at its first alone."""
    sized = {protocol.gallery_size: protocol for protocol in test.protocols if protocol.gallery_size}
    if missing := [size for size in gallery_sizes if size not in sized]:
        held = f"Choose from {', '.join(map(str, sorted(sized)))}." if sized else "Leave out --gallery-size."
        raise MosError(f"{data.path} has no gallery of {missing[0]}. {held}")
    return [sized[size] for size in gallery_sizes] or (test.protocols[:1] if sized else test.protocols)


def score_protocols(
    bundle: Bundle, test: SceneTest, protocols: Sequence[SceneProtocol]
) -> Iterator[tuple[str, dict[str, float]]]:
    """Each protocol's name and scores. Those of search are left out if no query's person is anywhere else."""
    sightings, scores = find_sightings(bundle, test.scenes)
    queries = embed_people(bundle, test.queries)
    for protocol in protocols:
        searches = tqdm(protocol.searches(), "Ranking", len(queries), unit="query", mininterval=1, leave=False)
        searched = search_scores(sightings, queries, searches)
        yield protocol.name, scores | searched if searched["queries"] else scores


def find_sightings(bundle: Bundle, scenes: Sequence[Scene]) -> tuple[Sightings, dict[str, float]]:
    """The people whom the model accepts in the scenes, and its detection scores."""
    found, confidences, vectors, heights = [], [], [], []
    for scene in tqdm(scenes, unit="scene", desc="Searching", mininterval=1, leave=False):
        pixels = load(scene.source)
        proposed, confidence, embedded = bundle.searchable(pixels)
        kept = heeded(scene, proposed)
        found.append(proposed[kept])
        confidences.append(confidence[kept])
        vectors.append(embedded[kept])
        heights.append(len(pixels))
    scores = {"scenes": len(scenes)} | detection_scores(scenes, found, confidences)
    if (tall := tall_recall(scenes, found, heights)) is not None:
        scores["tall_recall"] = tall
    return Sightings(found, vectors), scores


def embed_people(bundle: Bundle, people: Sequence[Crop]) -> np.ndarray:
    """(n, dimensions) unit vectors. A person who is marked in a scene is shown to the model with that scene."""
    vectors = []
    for crop in tqdm(people, unit="crop", desc="Embedding", mininterval=1, leave=False):
        if isinstance(crop.source, Cutout):
            vectors.append(bundle.embed_box(load(crop.source.scene), np.array(crop.source.box)))
        else:
            vectors.append(bundle.embed([load(crop.source)])[0][0])
    return np.array(vectors)
