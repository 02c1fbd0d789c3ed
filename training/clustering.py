"""DBSCAN on sparse Jaccard distances, with pairs that must stay apart, and SpCL's filter of unreliable clusters."""

from collections import defaultdict

import numpy as np
from scipy.sparse import coo_array, csr_array
from torch import Tensor

from training.jaccard import K1, K2, jaccard_similarities

NOISE = -1
EPS, FEWEST = 0.5, 4
EPS_GAP, INDEPENDENT_SHARE = 0.02, 0.9


def cluster(
    vectors: Tensor,
    eps: float = EPS,
    fewest: int = FEWEST,
    apart: np.ndarray | None = None,
    k1: int = K1,
    k2: int = K2,
) -> np.ndarray:
    """Each vector's cluster, from zero, or `NOISE`."""
    return dbscan(jaccard_similarities(vectors, k1, k2, eps), eps, fewest, apart)


def dbscan(
    similarities: csr_array, eps: float = EPS, fewest: int = FEWEST, apart: np.ndarray | None = None
) -> np.ndarray:
    """Two points are neighbours if one minus their similarity is at most `eps`.

    A core has `fewest` neighbours, itself included, and a point on a border goes to its nearest core. `apart` is (m, 2)
    pairs of points that never share a cluster: the nearest links are made first, and one that would join a pair is not.
    """
    count = similarities.shape[0]
    apart = np.zeros((0, 2), np.int64) if apart is None else np.sort(apart.astype(np.int64).reshape(-1, 2))
    pairs = coo_array(similarities)
    near = np.flatnonzero((pairs.row < pairs.col) & (1 - pairs.data <= eps))
    links = np.column_stack([pairs.row[near], pairs.col[near]])[np.argsort(-pairs.data[near], kind="stable")]
    links = links[~np.isin(links @ [count, 1], apart @ [count, 1])]
    core = np.bincount(links.ravel(), minlength=count) + 1 >= fewest

    groups, cores_in_link = _Groups(count, apart), core[links].sum(1)
    for a, b in zip(*links[cores_in_link == 2].T, strict=True):
        groups.join(a, b)
    placed = core.copy()
    for a, b in zip(*links[cores_in_link == 1].T, strict=True):
        if not (placed[a] and placed[b]) and groups.join(a, b):
            placed[a] = placed[b] = True
    return _numbered(np.array(groups.of, np.int64), placed)


def reliable_clusters(
    similarities: csr_array, eps: float = EPS, limit: float | None = None, apart: np.ndarray | None = None
) -> tuple[np.ndarray, float | None]:
    """The self-paced filter (Ge et al. 2020). `similarities` must reach to `eps + EPS_GAP`.

    A cluster stays if a looser clustering changes it by no more than `limit`, and of its points those that a tighter
    one changes least. Returns the limit too: the first clustering that finds anything sets it for the later ones.
    """
    labels, tight, loose = (dbscan(similarities, eps + gap, FEWEST, apart) for gap in (0, -EPS_GAP, EPS_GAP))
    groups = _with_lone_noise(labels)
    loosened, tightened = (_change(groups, _with_lone_noise(other)) for other in (loose, tight))
    dependence = _least_of_group(loosened, groups)
    _, firsts, sizes = np.unique(groups, return_index=True, return_counts=True)
    if limit is None:
        if not (sizes > 1).any():
            return labels, None
        limit = float(np.quantile(dependence[firsts[sizes > 1]], INDEPENDENT_SHARE, method="higher"))
    stays = (labels != NOISE) & (dependence <= limit) & (tightened == _least_of_group(tightened, groups))
    return _numbered(labels, stays), limit


class _Groups:
    """Disjoint sets of points, some of which may not be joined."""

    def __init__(self, count: int, apart: np.ndarray) -> None:
        self.of = list(range(count))
        self.members = [[point] for point in range(count)]
        self.foes: dict[int, set[int]] = defaultdict(set)
        for a, b in apart[apart[:, 0] != apart[:, 1]].tolist():
            self.foes[a].add(b)
            self.foes[b].add(a)

    def join(self, a: int, b: int) -> bool:
        """Whether the two points are now together."""
        small, large = self.of[a], self.of[b]
        if small == large or large in self.foes[small]:
            return small == large
        if len(self.members[small]) > len(self.members[large]):
            small, large = large, small
        for point in self.members[small]:
            self.of[point] = large
        self.members[large] += self.members[small]
        self.members[small] = []
        for foe in self.foes.pop(small, ()):
            self.foes[foe].remove(small)
            self.foes[foe].add(large)
            self.foes[large].add(foe)
        return True


def _numbered(groups: np.ndarray, kept: np.ndarray) -> np.ndarray:
    labels = np.full(len(groups), NOISE)
    labels[kept] = np.unique(groups[kept], return_inverse=True)[1]
    return labels


def _with_lone_noise(labels: np.ndarray) -> np.ndarray:
    return np.where(labels == NOISE, len(labels) + np.arange(len(labels)), labels)


def _change(groups: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each point, one minus the Jaccard index of its two groups."""
    both = _sizes(groups * 2 * len(groups) + others)
    return 1 - both / (_sizes(groups) + _sizes(others) - both)


def _sizes(groups: np.ndarray) -> np.ndarray:
    _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    return sizes[group]


def _least_of_group(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    least = np.full(2 * len(groups), np.inf)
    np.minimum.at(least, groups, values)
    return least[groups]
