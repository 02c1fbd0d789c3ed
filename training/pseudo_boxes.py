"""DAPS's pseudo boxes, hard cases and dynamic clustering: the labels that a model gives to a site."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from mos_model import boxes
from training.clustering import EPS, EPS_GAP, NOISE, reliable_clusters
from training.data.records import Scene
from training.jaccard import K1, K2, jaccard_similarities
from training.memory import ALONE, Memory
from training.resizable import Resizable

SAME_BOX_IOU, OLD_SHARE = 0.7, 0.2
BOXES_PER_NEIGHBOUR = 10
"""Among few boxes, DAPS's 30 neighbours would take in several people."""


class Found(NamedTuple):
    """The detections of one scene, in its own pixels."""

    boxes: np.ndarray
    scores: np.ndarray
    vectors: Tensor


class Thresholds(NamedTuple):
    confident: float
    """ε_p: a detection with this score is a pseudo box."""
    doubtful: float
    """From this score up to that, it is a hard case..."""
    hard_iou: float
    """θ_h: ...unless it overlaps a pseudo box by more than this."""


class PseudoBoxes(Resizable):
    """The memory's rows are the source's, then one for each pseudo box, in their order, and then the hard cases."""

    scenes: Tensor
    """The scene of each box, in rising order."""
    boxes: Tensor
    limit: Tensor
    """Of the self-paced filter. NaN until a clustering has found something."""
    counts: Tensor
    """Empty until the first labelling."""

    def __init__(self, source_rows: int, thresholds: Thresholds) -> None:
        super().__init__()
        self.source_rows, self.thresholds = source_rows, thresholds
        self.register_buffer("scenes", torch.zeros(0, dtype=torch.long))
        self.register_buffer("boxes", torch.zeros(0, 4))
        self.register_buffer("limit", torch.tensor(math.nan, dtype=torch.float64))
        self.register_buffer("counts", torch.zeros(0, dtype=torch.long))

    def labelled(self, number: int, scene: Scene) -> Scene:
        """Each of its people is a row of the memory."""
        own = (self.scenes == number).nonzero()[:, 0]
        return replace(scene, boxes=self.boxes[own].cpu().numpy(), people=self.source_rows + own.cpu().numpy())

    def renew(self, found: Mapping[int, Found], memory: Memory) -> None:
        """From the detections of each numbered scene. A box that is not found again is dropped."""
        source = memory.vectors[: self.source_rows]
        scenes, kept, vectors, hard = list[int](), [boxes.no_boxes()], [source[:0]], [source[:0]]
        for number, (edges, scores, embedded) in sorted(found.items()):
            own, sure = (self.scenes == number).nonzero()[:, 0], scores >= self.thresholds.confident
            old = self.boxes[own].cpu().numpy(), memory.vectors[self.source_rows + own]
            new_boxes, new_vectors = _smoothed(edges[sure], embedded[torch.from_numpy(sure)], *old)
            apart = (boxes.iou(edges, new_boxes) <= self.thresholds.hard_iou).all(1)
            hard.append(embedded[torch.from_numpy(~sure & (scores >= self.thresholds.doubtful) & apart)])
            scenes += [number] * len(new_boxes)
            kept.append(new_boxes)
            vectors.append(new_vectors)
        clusters, hard_cases = self._cluster(torch.cat(vectors)), sum(map(len, hard))
        groups = np.concatenate([np.full(len(source), ALONE), clusters, np.full(hard_cases, ALONE)])
        memory.fill(torch.cat([source, *vectors, *hard]), torch.from_numpy(groups))
        self.scenes, self.boxes = self.scenes.new_tensor(scenes), self.boxes.new_tensor(np.concatenate(kept))
        counts = len(scenes), hard_cases, clusters.max(initial=NOISE) + 1, (clusters == NOISE).sum()
        self.counts = self.counts.new_tensor(counts)

    def notes(self) -> dict[str, int]:
        return dict(zip(("pseudo_boxes", "hard_cases", "clusters", "outliers"), self.counts.tolist(), strict=False))

    def _cluster(self, vectors: Tensor) -> np.ndarray:
        neighbours = int(np.clip(len(vectors) // BOXES_PER_NEIGHBOUR, K2, K1))
        similarities = jaccard_similarities(vectors, neighbours, K2, EPS + EPS_GAP)
        clusters, limit = reliable_clusters(similarities, EPS, None if self.limit.isnan() else self.limit.item())
        self.limit.fill_(math.nan if limit is None else limit)
        return clusters


def _smoothed(edges: np.ndarray, vectors: Tensor, old_edges: np.ndarray, old: Tensor) -> tuple[np.ndarray, Tensor]:
    """A detection that lies on a stored box keeps a share of that box and of its vector."""
    if not len(old_edges):
        return edges, vectors
    overlaps = boxes.iou(edges, old_edges)
    nearest, shares = overlaps.argmax(1), OLD_SHARE * (overlaps.max(1, keepdims=True) > SAME_BOX_IOU)
    blended = vectors.lerp(old[nearest], vectors.new_tensor(shares))
    return edges + shares * (old_edges[nearest] - edges), F.normalize(blended, dim=1)
