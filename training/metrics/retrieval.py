"""Crops against crops, by the protocol of Market-1501 (Zheng et al. 2015)."""

import numpy as np

from training.data.records import UNKNOWN
from training.metrics.ranking import judge, summarise

QUERIES_AT_ONCE = 128


def market_scores(
    query_vectors: np.ndarray,
    query_people: np.ndarray,
    query_cameras: np.ndarray,
    gallery_vectors: np.ndarray,
    gallery_people: np.ndarray,
    gallery_cameras: np.ndarray,
) -> dict[str, float]:
    """`mAP`, `top1`, `top5` and `top10` of (n, dimensions) unit vectors, with the counts `queries` and `skipped`.

    A query's own person in its own camera is left out of its gallery, and a query with no match left is skipped.
    """
    gallery = np.asarray(gallery_vectors, np.float32)
    people, cameras = np.asarray(gallery_people), np.asarray(gallery_cameras)
    rankings = []
    for start in range(0, len(query_vectors) if len(gallery) else 0, QUERIES_AT_ONCE):
        part = slice(start, start + QUERIES_AT_ONCE)
        similarities = np.asarray(query_vectors[part], np.float32) @ gallery.T
        for scores, person, camera in zip(similarities, query_people[part], query_cameras[part], strict=True):
            same = people == person
            kept = ~(same & (cameras == camera))
            true = same[kept]
            if person != UNKNOWN and true.any():
                rankings.append(judge(scores[kept], true, int(true.sum())))
    return summarise(rankings, len(query_vectors))
