"""Grouping the hits that show one unmoving thing, such as a poster, so that it fills one card and not the page."""

import numpy as np

from index.answers import Card, Hit
from mos_model import boxes

SAME_PLACE_IOU, SAME_LOOK = 0.8, 0.85


def group(hits: list[Hit], vectors: np.ndarray) -> list[Card]:
    """In rank order. Nothing is dropped, so a person who sits still keeps a card; a confirmed hit keeps its own."""
    edges = np.array([hit.box for hit in hits]).reshape(-1, 4)
    cameras = np.array([hit.camera for hit in hits])
    free = np.array(
        [hit.still and not hit.confirmed and hit.box != (0, 0, hit.width, hit.height) for hit in hits], bool
    )
    cards, grouped = [], np.zeros(len(hits), bool)
    for row, hit in enumerate(hits):
        if grouped[row]:
            continue
        repeats = np.zeros(0, int)
        if free[row]:
            free[row] = False
            near = np.flatnonzero(free & (cameras == hit.camera))
            near = near[boxes.iou(edges[row : row + 1], edges[near])[0] >= SAME_PLACE_IOU]
            repeats = near[vectors[near] @ vectors[row] >= SAME_LOOK]
            free[repeats], grouped[repeats] = False, True
        cards.append(Card(hit, tuple(hits[i] for i in repeats)))
    return cards
