"""Queries against whole scenes, by the person-search protocol of SeqNet (Li and Miao 2021) and DAPS."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from mos_model.boxes import areas, iou, no_boxes, sizes
from training.data.records import Search
from training.metrics.detection import MATCH_IOU
from training.metrics.ranking import judge, summarise

SLACK = 10
"""Pixels by which a found box may be wider and taller than the label, which relaxes the IoU for small people."""


class Answer(NamedTuple):
    rows: np.ndarray
    """Of the sightings in the scenes that were searched, in no order."""
    scores: np.ndarray
    true: np.ndarray


class Sightings:
    """Each scene's (n, 4) found boxes, already cut by confidence, and their (n, dimensions) vectors, as one table."""

    def __init__(self, boxes: Sequence[np.ndarray], vectors: Sequence[np.ndarray]) -> None:
        counts = [len(found) for found in boxes]
        self.boxes, self.scenes = np.concatenate([no_boxes(), *boxes]), np.repeat(np.arange(len(boxes)), counts)
        self._starts = np.cumsum([0, *counts])
        self._vectors = np.concatenate([part for part in vectors if len(part)] or [np.zeros((0, 1))], dtype=np.float32)

    def answer(self, vector: np.ndarray, search: Search) -> Answer:
        """In a scene that holds the person, only the most similar of the boxes that lie on them is true."""
        rows = np.flatnonzero(np.isin(self.scenes, search.gallery))
        scores, true = np.zeros(len(self.boxes), np.float32), np.zeros(len(self.boxes), bool)
        if len(rows):
            scored = rows if 4 * len(rows) < len(scores) else slice(None)  # gathering costs more than multiplying
            scores[scored] = self._vectors[scored] @ np.asarray(vector, np.float32)
        for scene, labels in dict(reversed(search.targets)).items():
            start, end = self._starts[scene : scene + 2]
            overlap = iou(self.boxes[start:end], labels)
            needed = np.minimum(MATCH_IOU, areas(labels) / (sizes(labels) + SLACK).prod(1))
            if len(on_label := start + np.flatnonzero(((overlap >= needed) & (overlap > 0)).any(1))):
                true[on_label[scores[on_label].argmax()]] = True
        return Answer(rows, scores[rows], true[rows])


def search_scores(sightings: Sightings, queries: np.ndarray, searches: Iterable[Search]) -> dict[str, float]:
    """`mAP`, `top1`, `top5` and `top10` of (n, dimensions) queries, with the counts `queries` and `skipped`.

    A query whose person is in none of its scenes is skipped. Only one query's scores are held at a time.
    """
    rankings = []
    for vector, search in zip(queries, searches, strict=True):
        if search.targets:
            _, scores, true = sightings.answer(vector, search)
            rankings.append(judge(scores, true, len(search.targets)))
    return summarise(rankings, len(queries))
