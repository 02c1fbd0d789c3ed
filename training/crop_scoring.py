"""Running a bundle over a set of crops, each once, and scoring the vectors by each of the set's protocols."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from tqdm import tqdm

from export.bundle import GPU_BATCH, Bundle
from mos_model.errors import MosError
from training.data.records import Crop, DataSet, Protocol, Source, Split, load
from training.metrics.cameras import standardise_by_camera
from training.metrics.retrieval import Labelled, market_scores, sysu_scores


class View(NamedTuple):
    """A crop as the model is shown it."""

    source: Source
    grey: bool = False

    def pixels(self) -> np.ndarray:
        pixels = load(self.source)
        return cv2.cvtColor(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB) if self.grey else pixels


def score_crops(bundle: Bundle, data: DataSet, grey: bool = False) -> Iterator[tuple[str, dict[str, float]]]:
    """Each protocol's name, and its means over the splits: shares from 0 to 1, and counts as integers.

    Each share is given raw, and again with per-camera statistics. With `grey` the gallery loses its colour.
    """
    if not (data.query and data.gallery):
        raise MosError(f"{data.path} has no queries and gallery to score. Name a data set with its test split.")
    protocols = data.protocols or [Protocol("fixed split", [Split(data.query, data.gallery)])]
    if grey and any(protocol.infrared for protocol in protocols):
        raise MosError(f"{data.path} has infrared queries, and --grey-gallery needs colour ones. Leave it out.")
    cameras = {View(crop.source): crop.camera for crop in data.query}
    cameras |= {View(crop.source, grey): crop.camera for crop in data.gallery}
    rows = {view: row for row, view in enumerate(cameras)}
    raw = embed(bundle, list(rows))
    # A camera's grey crops have statistics of their own, as its nights would.
    standardised = standardise_by_camera(raw, np.array([2 * camera + view.grey for view, camera in cameras.items()]))

    def labelled(vectors: np.ndarray, crops: list[Crop], grey: bool) -> Labelled:
        chosen = vectors[[rows[View(crop.source, grey)] for crop in crops]]
        return chosen, np.array([crop.person for crop in crops]), np.array([crop.camera for crop in crops])

    def score(vectors: np.ndarray, protocol: Protocol) -> dict[str, float]:
        rules = sysu_scores if protocol.infrared else market_scores
        scores = [
            rules(labelled(vectors, split.query, False), labelled(vectors, split.gallery, grey))
            | {"gallery": len(split.gallery)}
            for split in protocol.splits
        ]
        if not all(split["queries"] for split in scores):
            raise MosError(
                f"No query of {data.path} has its person in the gallery under another camera. Check its labels."
            )
        return _mean(scores)

    for protocol in protocols:
        shares = {f"per_camera_{name}": n for name, n in score(standardised, protocol).items() if isinstance(n, float)}
        yield protocol.name, score(raw, protocol) | shares


def embed(bundle: Bundle, views: Sequence[View]) -> np.ndarray:
    """(n, dimensions) unit vectors."""
    vectors = []
    with tqdm(total=len(views), unit="crop", desc="Embedding", mininterval=1, leave=False) as bar:
        for start in range(0, len(views), GPU_BATCH):
            vectors.append(bundle.embed([view.pixels() for view in views[start : start + GPU_BATCH]])[0])
            bar.update(len(vectors[-1]))
    return np.concatenate(vectors)


def _mean(splits: list[dict[str, float]]) -> dict[str, float]:
    means = {name: sum(split[name] for split in splits) / len(splits) for name in splits[0]}
    counts = {name: round(means[name]) for name, value in splits[0].items() if isinstance(value, int)}
    return means | counts | {"splits": len(splits)}
