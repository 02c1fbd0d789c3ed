"""Crops against crops, by the protocols of Market-1501 (Zheng et al. 2015) and SYSU-MM01 (Wu et al. 2017).

Vectors are (n, dimensions) and of unit length. A query with no match in its gallery is skipped.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from training.data.records import UNKNOWN
from training.metrics.ranking import TOP_RANKS, judge, summarise

QUERIES_AT_ONCE = 128
SYSU_ONE_ROOM = (3, 2)
"""An infrared camera, and the colour camera in its room."""
SYSU_RANKS = (*TOP_RANKS, 20)

Labelled = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Vectors, people and cameras."""


def market_scores(query: Labelled, gallery: Labelled) -> dict[str, float]:
    """A query's own person in its own camera is left out of its gallery, if the camera is known."""
    _, people, cameras = gallery
    rankings = []
    for scores, person, camera in _searches(query, gallery):
        same = people == person
        kept = ~(same & (cameras == camera) & (camera != UNKNOWN))
        if (true := same[kept]).any():
            rankings.append(judge(scores[kept], true, int(true.sum())))
    return summarise(rankings, len(query[0]))


def sysu_scores(query: Labelled, gallery: Labelled) -> dict[str, float]:
    """A query does not search the other camera in its room. AP counts pictures, and a rank counts distinct people."""
    _, people, cameras = gallery
    rankings = []
    for scores, person, camera in _searches(query, gallery):
        kept = ~((camera == SYSU_ONE_ROOM[0]) & (cameras == SYSU_ONE_ROOM[1]))
        scores, who = scores[kept], people[kept]
        if (true := who == person).any():
            ahead = np.unique(who[~true & ~(scores < scores[true].max())])
            rankings.append(replace(judge(scores, true, int(true.sum())), first_rank=len(ahead) + 1))
    return summarise(rankings, len(query[0]), SYSU_RANKS)


def _searches(query: Labelled, gallery: Labelled) -> Iterator[tuple[np.ndarray, int, int]]:
    """For each query that has an identity: its similarities to the gallery, its person and its camera."""
    vectors, people, cameras = query
    searched = np.asarray(gallery[0], np.float32)
    for start in range(0, len(vectors) if len(searched) else 0, QUERIES_AT_ONCE):
        part = slice(start, start + QUERIES_AT_ONCE)
        similarities = np.asarray(vectors[part], np.float32) @ searched.T
        yield from (row for row in zip(similarities, people[part], cameras[part], strict=True) if row[1] != UNKNOWN)
