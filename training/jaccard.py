"""The k-reciprocal Jaccard distance (Zhong et al. 2017), without an n × n matrix."""

from collections.abc import Iterator

import numpy as np
import torch
import torch.nn.functional as F
from scipy.sparse import csr_array, vstack
from torch import Tensor

K1, K2 = 30, 6
FARTHEST = 0.8
MOST_KEPT = 512
"""Of one vector's neighbours. Only a crowd of duplicates has more, and it stays connected without them."""
CELLS_AT_ONCE = 2**23


def jaccard_similarities(vectors: Tensor, k1: int = K1, k2: int = K2, farthest: float = FARTHEST) -> csr_array:
    """One minus the distance, (n, n) and symmetric, for the pairs no farther apart than `farthest`.

    Neighbours are found by the cosine, on the device that holds `vectors`. `k1` should not be far above the number of
    vectors that one person has.
    """
    if not len(vectors):
        return csr_array((0, 0), dtype=np.float32)
    vectors = F.normalize(vectors.detach().float(), dim=1)
    nearest = _nearest(vectors, max(k1, k2))
    weights = _weights(vectors.cpu().numpy(), _expanded(nearest, k1))
    averaged = _graph(nearest[:, :k2]) @ weights / np.float32(min(k2, len(vectors)))
    kept = csr_array(vstack([_closest(shared, farthest) for shared in _shared_weight(averaged)]))
    return kept.maximum(kept.T)


def _nearest(vectors: Tensor, k: int) -> np.ndarray:
    """(n, k) rows, the nearest first. Each vector comes before its own duplicates."""
    count, at_once = len(vectors), max(CELLS_AT_ONCE // len(vectors), 1)
    found = np.empty((count, min(k, count)), np.int32)
    # Both are made once. With new ones for each block, the heap fragments until it is as large as the whole matrix.
    block = vectors.new_empty(min(at_once, count), count)
    for start in range(0, count, at_once):
        rows = vectors[start : start + at_once]
        cosines = torch.mm(rows, vectors.T, out=block[: len(rows)])
        cosines.diagonal(start).fill_(2)
        found[start : start + at_once] = cosines.topk(found.shape[1]).indices.cpu().numpy()
    return found


def _graph(nearest: np.ndarray) -> csr_array:
    count, k = nearest.shape
    return csr_array((np.ones(count * k, np.float32), nearest.flatten(), k * np.arange(count + 1)), (count, count))


def _reciprocal(nearest: np.ndarray) -> csr_array:
    graph = _graph(nearest)
    return csr_array(graph * graph.T)


def _expanded(nearest: np.ndarray, k: int) -> csr_array:
    """Each reciprocal set, joined with those smaller sets of its members that lie over two thirds in it."""
    own, smaller = _reciprocal(nearest[:, :k]), _reciprocal(nearest[:, : k // 2 + 1])
    joined = csr_array((own @ smaller.T) * own)
    joined.data = (3 * joined.data > 2 * smaller.sum(1)[joined.indices]).astype(np.float32)
    expanded = csr_array(own + joined @ smaller)
    expanded.eliminate_zeros()
    return expanded


def _weights(vectors: np.ndarray, sets: csr_array) -> csr_array:
    """Over each set, the softmax of minus the squared distance."""
    weights = sets.astype(np.float32)
    for vector, start, end in zip(vectors, sets.indptr[:-1], sets.indptr[1:], strict=True):
        closeness = np.exp(2 * vectors[sets.indices[start:end]] @ vector)
        weights.data[start:end] = closeness / closeness.sum()
    return weights


def _shared_weight(weights: csr_array) -> Iterator[np.ndarray]:
    """Σ_l min(V_il, V_jl), for a few rows i at a time against every j."""
    count, columns = weights.shape[0], csr_array(weights.T)
    work = np.cumsum(count + (weights > 0) @ np.diff(columns.indptr).astype(np.int64))
    for rows in np.split(np.arange(count), np.flatnonzero(np.diff(work // CELLS_AT_ONCE)) + 1):
        block = weights[rows[0] : rows[-1] + 1]
        met = columns[block.indices]
        least = np.minimum(met.data, np.repeat(block.data, np.diff(met.indptr)))
        yield csr_array((least, met.indices, met.indptr[block.indptr]), block.shape).toarray()  # sums the repeats


def _closest(shared: np.ndarray, farthest: float) -> csr_array:
    near = (shared > 0) & (shared >= 2 * (1 - farthest) / (2 - farthest))
    for row in np.flatnonzero(near.sum(1) > MOST_KEPT):
        near[row, np.argpartition(shared[row], -MOST_KEPT)[:-MOST_KEPT]] = False
    kept = np.minimum(shared[near], 1)
    return csr_array((kept / (2 - kept), np.nonzero(near)), shared.shape)
