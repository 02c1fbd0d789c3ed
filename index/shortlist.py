"""The best rows by exact score, from estimates of it: every row whose estimate comes near enough is scored."""

from collections.abc import Callable

import numpy as np

REACH = 1.75
"""In standard errors. Each half more costs about twice the rows scored."""
FIRST_SCORED, FIRST_DEPTH, DEEPER = 128, 2048, 4
MOST_SCORED = 16_384
"""It bounds a search's time where countless rows score alike. All three counts grow with the rows asked for."""

Scored = tuple[np.ndarray, np.ndarray]
"""Ids, and their scores or estimates."""


def ranked(ids: np.ndarray, scores: np.ndarray, top: int) -> Scored:
    """Best first, and among equals the lowest id."""
    best = np.lexsort((ids, -scores))[:top]
    return ids[best], scores[best]


def best_of(
    known: Scored,
    scan: Callable[[int], list[Scored]],
    score: Callable[[np.ndarray], np.ndarray],
    top: int,
    error: float,
) -> Scored:
    """As `ranked`. `known` are other rows, with their exact scores.

    `scan(depth)` gives that many best estimates of each part, best first. `score` takes ids in rising order.
    """
    (ids, scores), depth, most = known, FIRST_DEPTH + 4 * top, MOST_SCORED + 4 * top
    while True:
        lists = scan(depth)
        listed, estimates = (np.concatenate(column) for column in zip(*lists, strict=True))
        order = np.argsort(-estimates, kind="stable")[:most]
        listed, estimates = listed[order], estimates[order]
        done, count = 0, FIRST_SCORED + top
        while count > done:  # each round raises the bar, so that the next has less to score
            new = np.setdiff1d(listed[done:count], ids)
            ids, scores = np.concatenate([ids, new]), np.concatenate([scores, score(new)])
            bar = np.sort(scores)[-top] - REACH * error if len(scores) >= top else -np.inf
            done, count = count, min(DEEPER * count, int(np.count_nonzero(estimates >= bar)))
        cut_short = any(len(found) == depth and found[-1] >= bar for _, found in lists)
        if not cut_short or depth >= most:
            return ranked(ids, scores, top)
        depth = min(DEEPER * depth, most)
