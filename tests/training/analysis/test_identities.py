import numpy as np
import pytest

from training.analysis.identities import lay_out, separation

PEOPLE = np.repeat(range(4), 5)


def vectors_of(noise):
    vectors = np.eye(8)[PEOPLE] + np.random.default_rng(0).normal(0, noise, (len(PEOPLE), 8))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def test_each_points_nearest_is_its_own_person_and_the_layout_repeats():
    points = lay_out(vectors_of(0.05), 0)
    apart = np.linalg.norm(points[:, None] - points, axis=2)
    assert (PEOPLE[apart.argsort(1)[:, 1]] == PEOPLE).all()
    assert (lay_out(vectors_of(0.05), 0) == points).all()


def test_separation_is_the_silhouette_written_out():
    vectors, silhouettes = vectors_of(0.4), []
    for vector, person in zip(vectors, PEOPLE, strict=True):
        apart = 1 - vectors @ vector
        own = apart[person == PEOPLE].sum() / 4
        other = min(apart[stranger == PEOPLE].mean() for stranger in set(PEOPLE) - {person})
        silhouettes.append((other - own) / max(own, other))
    assert separation(vectors, PEOPLE) == pytest.approx(np.mean(silhouettes))
