"""Running a bundle over a set of crops, each once, and scoring the vectors by each of the set's protocols."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from tqdm import tqdm

from export.bundle import GPU_BATCH, Bundle
from mos_model.errors import MosError
from training.data.records import Crop, DataSet, Protocol, Split, load
from training.metrics.cameras import standardise_by_camera
from training.metrics.retrieval import Labelled, market_scores, sysu_scores


class View(NamedTuple):
    """A crop as the model is shown it."""

    source: Path | bytes
    grey: bool = False

    def pixels(self) -> np.ndarray:
        pixels = load(self.source)
        return cv2.cvtColor(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB) if self.grey else pixels


@dataclass(frozen=True)
class Result:
    protocol: str
    per_camera: bool
    scores: dict[str, float]
    """Means over the splits: shares from 0 to 1, and counts as integers."""


def score_crops(bundle: Bundle, data: DataSet, per_camera: bool = False, grey: bool = False) -> Iterator[Result]:
    """For each protocol the raw result, and with `per_camera` a second. With `grey` the gallery loses its colour."""
    if not (data.query and data.gallery):
        raise MosError(f"{data.path} has no queries and gallery to score. Name a data set with its test split.")
    protocols = data.protocols or [Protocol("fixed split", [Split(data.query, data.gallery)])]
    if grey and any(protocol.infrared for protocol in protocols):
        raise MosError(f"{data.path} has infrared queries, and --grey-gallery needs colour ones. Leave it out.")
    cameras = {View(crop.source): crop.camera for crop in data.query}
    cameras |= {View(crop.source, grey): crop.camera for crop in data.gallery}
    rows = {view: row for row, view in enumerate(cameras)}
    vectors = {False: embed(bundle, list(rows))}
    if per_camera:  # a camera's grey crops have statistics of their own, as its nights would
        looks = np.array([2 * camera + view.grey for view, camera in cameras.items()])
        vectors[True] = standardise_by_camera(vectors[False], looks)

    def labelled(crops: list[Crop], standardised: bool, grey: bool) -> Labelled:
        chosen = vectors[standardised][[rows[View(crop.source, grey)] for crop in crops]]
        return chosen, np.array([crop.person for crop in crops]), np.array([crop.camera for crop in crops])

    for protocol in protocols:
        rules = sysu_scores if protocol.infrared else market_scores
        for standardised in vectors:
            scores = [
                rules(labelled(split.query, standardised, False), labelled(split.gallery, standardised, grey))
                | {"gallery": len(split.gallery)}
                for split in protocol.splits
            ]
            if not all(split["queries"] for split in scores):
                raise MosError(
                    f"No query of {data.path} has its person in the gallery under another camera. Check its labels."
                )
            yield Result(protocol.name, standardised, _mean(scores))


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
