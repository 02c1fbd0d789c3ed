"""The seeded random splits of the sets that have no fixed one."""

from collections.abc import Callable, Iterable

from numpy.random import RandomState

from training.data.records import Split

SPLITS = 10


def draw_splits(draw: Callable[[RandomState], Split]) -> list[Split]:
    """NumPy keeps the stream of `RandomState` frozen, so every installation draws the same splits."""
    return [draw(RandomState(seed)) for seed in range(SPLITS)]


def half_of(people: Iterable[int], rng: RandomState) -> set[int]:
    """Rounded up."""
    ordered = sorted(people)
    return set(rng.permutation(ordered)[: (len(ordered) + 1) // 2].tolist())
