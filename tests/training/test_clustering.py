from itertools import combinations

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from scipy.sparse import csr_array
from sklearn.cluster import DBSCAN

from tests.properties import quick, seeds, unit_rows
from training import jaccard
from training.clustering import NOISE, cluster, dbscan, reliable_clusters

few = settings(quick, max_examples=10)


def people(rng, count, each, spread):
    rows = np.repeat(unit_rows(rng, count, 8), each, 0) + spread * unit_rows(rng, count * each, 8)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def slow_distances(x, k1, k2):
    order = np.argsort(-x @ x.T).tolist()

    def reciprocal(i, k):
        return {j for j in order[i][:k] if i in order[j][:k]}

    weights = np.zeros((len(x), len(x)))
    for i in range(len(x)):
        own = reciprocal(i, k1)
        smaller = [reciprocal(j, k1 // 2 + 1) for j in own]
        for j in own.union(*(other for other in smaller if len(other & own) > 2 / 3 * len(other))):
            weights[i, j] = np.exp(-(2 - 2 * x[i] @ x[j]))
    weights /= weights.sum(1, keepdims=True)
    weights = np.array([weights[nearest[:k2]].mean(0) for nearest in order])
    shared = np.minimum(weights[:, None], weights).sum(2)
    return 1 - shared / (2 - shared)


def random_similarities(rng, count=40):
    points = rng.random((count, 2)) * 3.2
    return np.maximum(1 - np.linalg.norm(points[:, None] - points, axis=2), 0)


def groups_of(labels):
    return [{i} if label == NOISE else set(np.flatnonzero(labels == label)) for i, label in enumerate(labels)]


@pytest.mark.parametrize(("count", "k1", "k2"), [(15, 30, 6), (12, 8, 3), (12, 7, 1), (1, 30, 6)])
def test_the_distance_equals_the_dense_one_up_to_the_farthest(count, k1, k2, monkeypatch):
    monkeypatch.setattr(jaccard, "CELLS_AT_ONCE", 700)
    x = people(np.random.default_rng(k1), count, 5, 0.6)
    slow = slow_distances(x, k1, k2)
    for farthest in (1, 0.55):
        fast = 1 - jaccard.jaccard_similarities(torch.tensor(x), k1, k2, farthest).toarray()
        np.testing.assert_allclose(fast, np.where(slow <= farthest, slow, 1), atol=1e-5)


def test_a_crowd_of_duplicates_stays_sparse_and_together(monkeypatch):
    monkeypatch.setattr(jaccard, "MOST_KEPT", 10)
    similarities = jaccard.jaccard_similarities(torch.ones(300, 4))
    assert similarities.nnz <= 2 * 10 * 300
    assert not dbscan(similarities).any()


@quick
@given(seeds)
def test_dbscan_agrees_with_scikit_learn_and_gives_a_border_to_its_nearest_core(seed):
    similarities = random_similarities(np.random.default_rng(seed))
    theirs = DBSCAN(0.5, min_samples=4, metric="precomputed").fit(1 - similarities)
    labels, cores = dbscan(csr_array(similarities)), theirs.core_sample_indices_
    assert np.array_equal(labels == NOISE, theirs.labels_ == NOISE)
    assert groups_of(labels[cores]) == groups_of(theirs.labels_[cores])
    for point in np.flatnonzero(labels != NOISE):
        assert labels[point] == labels[cores[similarities[point, cores].argmax()]]


@few
@given(seeds)
def test_the_nearest_links_are_made_first_unless_they_join_a_pair_that_is_apart(seed):
    rng = np.random.default_rng(seed)
    similarities, apart = random_similarities(rng), rng.integers(0, 40, (60, 2))
    groups = [{i} for i in range(40)]
    for a, b in sorted(combinations(range(40), 2), key=lambda pair: -similarities[pair]):
        joined = groups[a] | groups[b]
        if similarities[a, b] >= 0.5 and not any(i != j and {i, j} <= joined for i, j in apart):
            groups = [joined if i in joined else group for i, group in enumerate(groups)]
    assert groups_of(dbscan(csr_array(similarities), 0.5, 1, apart)) == groups
    labels = dbscan(csr_array(similarities), 0.5, 4, apart)
    assert all(labels[a] == NOISE or labels[a] != labels[b] for a, b in apart if a != b)


@quick
@given(seeds)
def test_the_self_paced_filter_equals_its_definition(seed):
    similarities = csr_array(random_similarities(np.random.default_rng(seed), 50))
    own, tight, loose = (groups_of(dbscan(similarities, eps)) for eps in (0.5, 0.48, 0.52))
    comp, indep = ([1 - len(a & b) / len(a | b) for a, b in zip(own, x, strict=True)] for x in (tight, loose))
    scores = [min(indep[i] for i in group) for group in {frozenset(g) for g in own if len(g) > 1}]
    for given_limit, limit in ((None, np.quantile(scores, 0.9, method="higher")), (0.01, 0.01)):
        labels, used = reliable_clusters(similarities, 0.5, given_limit)
        stay = {
            i
            for i, group in enumerate(own)
            if len(group) > 1 and min(indep[j] for j in group) <= limit and comp[i] == min(comp[j] for j in group)
        }
        assert used == pytest.approx(limit)
        assert groups_of(labels) == [group & stay if i in stay else {i} for i, group in enumerate(own)]


def test_people_are_found_again():
    x = people(np.random.default_rng(0), 6, 10, 0.1)
    assert groups_of(cluster(torch.tensor(x), k1=10)) == groups_of(np.arange(60) // 10)


@pytest.mark.parametrize("count", [0, 1, 3])
def test_too_few_vectors_are_noise_and_set_no_limit(count):
    labels, limit = reliable_clusters(jaccard.jaccard_similarities(torch.eye(4)[:count]))
    assert (labels.tolist(), limit) == ([NOISE] * count, None)
