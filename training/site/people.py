"""Who is who, without labels: first within each camera, then between cameras.

One camera's pictures of a person are far more alike than two cameras' are, so no one threshold serves both. Neither
step needs to know how many people there are, or how many crops each has.
"""

from itertools import count

import numpy as np
import torch
import torch.nn.functional as F
from scipy.sparse import coo_array, csr_array
from torch import Tensor

from training.clustering import NOISE, dbscan
from training.site.sample import Crops

SAME_LOOK = 0.5
"""The mean cosine between two groups of one camera's crops, above which they are one person."""
STANDING_OUT = 2.0
"""The least cosine between two cameras' views of a person, in deviations of all such cosines."""
PRIOR_APPEARANCES = 3
MUTUAL_TURNS = 15
"""After these, each group joins its nearest: a crowd of near copies would take a turn for each."""
ROWS_AT_ONCE = 1024
BARRED = -9.0


def debiased(vectors: Tensor, crops: Crops) -> Tensor:
    """Unit vectors, less their camera's mean. That of a camera that saw few appearances leans on the site's."""
    vectors = F.normalize(vectors.float().cpu())
    site, cameras = vectors.mean(0), np.unique(crops.cameras, return_inverse=True)[1]
    counts = torch.from_numpy(np.bincount(cameras[np.unique(crops.appearances, return_index=True)[1]]))[:, None]
    means = site.lerp(means_of(vectors, cameras), counts / (counts + PRIOR_APPEARANCES))
    return F.normalize(vectors - means[cameras])


def means_of(vectors: Tensor, groups: np.ndarray) -> Tensor:
    """`groups` are numbered from zero, with no gap."""
    rows = torch.from_numpy(groups).to(vectors.device)
    counts = rows.bincount()
    return vectors.new_zeros(len(counts), vectors.shape[1]).index_add_(0, rows, vectors) / counts[:, None]


def views_of(people: np.ndarray, cameras: np.ndarray) -> np.ndarray:
    """Each crop's view: one person in one camera."""
    return np.unique(people * (cameras.max() + 1) + cameras, return_inverse=True)[1]


def units_of(people: np.ndarray, crops: Crops) -> np.ndarray:
    """From zero: each crop's person, or its appearance where its person is negative."""
    return np.unique(np.where(people < 0, -1 - crops.appearances, people), return_inverse=True)[1]


def group_people(vectors: Tensor, crops: Crops) -> np.ndarray:
    """Each crop's person, from zero. An appearance is never split, and strangers are never joined."""
    groups = np.unique(crops.appearances, return_inverse=True)[1]
    for turn in count():  # joining mutual nearest groups until none is left is average linkage
        apart = _apart(groups, crops)
        nearest = _nearest(means_of(vectors, groups), _cameras(groups, crops), apart, SAME_LOOK, across=False)
        links = nearest.minimum(nearest.T) if turn < MUTUAL_TURNS else nearest.maximum(nearest.T)
        if not links.nnz:
            break
        groups = _joined(links, apart)[groups]

    views, cameras = F.normalize(means_of(vectors, groups)), _cameras(groups, crops)
    if len(np.unique(cameras)) < 2:
        return groups
    some = views[:: -(-len(views) // ROWS_AT_ONCE)]
    least = STANDING_OUT * float((some @ some.T)[~torch.eye(len(some), dtype=torch.bool)].std())
    nearest = _nearest(views, cameras, apart, least, across=True)
    links = nearest.minimum(nearest.T)
    # A chain of links through other cameras must not join two views that their own camera tells apart.
    near = coo_array(links @ links + links @ links @ links)
    pairs = np.column_stack([near.row, near.col])[cameras[near.row] == cameras[near.col]]
    unlike = [(views[a] * views[b]).sum(1) < least for a, b in (part.T for part in torch.tensor(pairs).split(2**14))]
    return _joined(links, np.concatenate([apart, pairs[torch.cat(unlike).numpy()]]))[groups]


def _cameras(groups: np.ndarray, crops: Crops) -> np.ndarray:
    return crops.cameras[np.unique(groups, return_index=True)[1]]


def _apart(groups: np.ndarray, crops: Crops) -> np.ndarray:
    """The pairs of groups that hold strangers."""
    group_of = np.full(max(crops.appearances.max(), crops.strangers.max(initial=0)) + 1, -1)
    group_of[crops.appearances] = groups
    pairs = group_of[crops.strangers]
    return pairs[(pairs >= 0).all(1)]


def _nearest(vectors: Tensor, cameras: np.ndarray, apart: np.ndarray, least: float, *, across: bool) -> csr_array:
    """In each row, the similarity to its nearest in its own camera, or `across`, in each of the others."""
    shape = len(vectors), len(vectors)
    barred = np.concatenate([apart, apart[:, ::-1], np.arange(len(vectors)).repeat(2).reshape(-1, 2)])
    penalties = csr_array((np.full(len(barred), BARRED, np.float32), barred.T), shape)
    nearest = csr_array(shape, dtype=np.float32)
    for camera in np.unique(cameras):
        own, asking = np.flatnonzero(cameras == camera), np.flatnonzero((cameras == camera) != across)
        for rows in np.split(asking, range(ROWS_AT_ONCE, len(asking), ROWS_AT_ONCE)):
            scores = (vectors[rows] @ vectors[own].T).numpy() + penalties[rows][:, own].toarray()
            best, found = scores.max(1), own[scores.argmax(1)]
            nearest += csr_array((best[best > least], (rows[best > least], found[best > least])), shape)
    return nearest


def _joined(links: csr_array, apart: np.ndarray) -> np.ndarray:
    labels = dbscan(links, eps=1, fewest=2, apart=apart)
    return np.where(labels == NOISE, labels.max() + np.cumsum(labels == NOISE), labels)
