"""Queries against whole scenes, by the person-search protocol of SeqNet (Li and Miao 2021) and DAPS."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mos_model.boxes import areas, iou, sizes
from training.data.records import UNKNOWN, Scene
from training.metrics.detection import MATCH_IOU
from training.metrics.ranking import judge, summarise

SLACK = 10
"""Pixels by which a found box may be wider and taller than the label, which relaxes the IoU for small people."""


@dataclass(frozen=True)
class SearchQuery:
    vector: np.ndarray
    person: int
    gallery: np.ndarray
    """The numbers of the scenes to search. As in SeqNet, a repeated one is ranked once but is present each time."""


def search_scores(
    scenes: Sequence[Scene], boxes: Sequence[np.ndarray], vectors: Sequence[np.ndarray], queries: Sequence[SearchQuery]
) -> dict[str, float]:
    """`mAP`, `top1`, `top5` and `top10`, with the counts `queries` and `skipped`.

    Each scene has (n, 4) found boxes, already cut by confidence, and their (n, dimensions) vectors.
    A query whose person is in none of its scenes is skipped.
    """
    scene_of_row = np.repeat(np.arange(len(scenes)), [len(found) for found in boxes])
    stacked = np.concatenate([part for part in vectors if len(part)] or [np.zeros((0, 1))], dtype=np.float32)
    candidates = _candidates(scenes, boxes)
    rankings = []
    for query in queries:
        listed = np.bincount(np.asarray(query.gallery, int), minlength=len(scenes))
        holding = {number: rows for number, rows in candidates[query.person].items() if listed[number]}
        if not holding:
            continue
        scores = stacked @ query.vector if len(stacked) else np.zeros(0)
        true = np.zeros(len(scores), bool)
        true[[rows[scores[rows].argmax()] for rows in holding.values() if len(rows)]] = True
        searched = listed[scene_of_row] > 0
        rankings.append(judge(scores[searched], true[searched], int(listed[list(holding)].sum())))
    return summarise(rankings, len(queries))


def _candidates(scenes: Sequence[Scene], boxes: Sequence[np.ndarray]) -> defaultdict[int, dict[int, np.ndarray]]:
    """By person and then by scene: the found boxes that lie on them, numbered through all scenes."""
    candidates: defaultdict[int, dict[int, np.ndarray]] = defaultdict(dict)
    first_row = 0
    for number, (scene, found) in enumerate(zip(scenes, boxes, strict=True)):
        needed = np.minimum(MATCH_IOU, areas(scene.boxes) / (sizes(scene.boxes) + SLACK).prod(1))
        overlap = iou(found, scene.boxes)
        on_label = (overlap >= needed) & (overlap > 0)
        for person in set(scene.people.tolist()) - {UNKNOWN}:
            candidates[person][number] = first_row + np.flatnonzero(on_label[:, scene.people == person].any(1))
        first_row += len(found)
    return candidates
