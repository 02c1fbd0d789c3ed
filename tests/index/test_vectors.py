import faiss
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from index import vectors as module
from index.vectors import Codes, Vectors
from tests.properties import quick, seeds

MOST_RESULTS = 16


class FakeGpuIndex:
    """Like the real one, it limits how many rows are asked for, and ignores a selector without a word."""

    def __init__(self, index, room=1000):
        self.index, self.room, self.searches = index, room, 0

    def add(self, vectors):
        if self.index.ntotal + len(vectors) > self.room:
            raise RuntimeError("out of memory")
        self.index.add(vectors)

    def reset(self):
        self.index.reset()

    def search(self, query, count, params=None):
        assert count <= MOST_RESULTS
        self.searches += 1
        return self.index.search(query, count)


def on_fake_gpu(rows, device="auto", **options):
    gpu = FakeGpuIndex(faiss.IndexFlatIP(rows.shape[1]), **options)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(faiss, "get_num_gpus", lambda: 1)
        patch.setattr(faiss, "StandardGpuResources", object, raising=False)
        patch.setattr(faiss, "index_cpu_to_gpu", lambda *_: gpu, raising=False)
        vectors = Vectors(rows.shape[1], device)
    vectors.add(-rows[:1])
    vectors.clear()
    for part in np.array_split(rows, 2):
        vectors.add(part)
    return vectors, gpu


@pytest.fixture(autouse=True, scope="module")
def _small_gpu():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(module, "GPU_MOST_RESULTS", MOST_RESULTS)
        yield


@pytest.mark.parametrize("device", ["cpu", "auto"])
@quick
@given(seeds, st.integers(0, 60), st.integers(1, 24), st.sampled_from([0, 0.1, 0.8, 1]))
def test_a_search_gives_the_best_allowed_rows(device, seed, count, top, share):
    rng = np.random.default_rng(seed)
    rows, query, allowed = rng.normal(size=(count, 8)), rng.normal(size=8), rng.random(count) < share
    vectors, _ = on_fake_gpu(rows, device)
    expected = sorted(np.flatnonzero(allowed), key=lambda row: -rows[row] @ query)[:top]
    found, scores = vectors.search(query, top, allowed)
    assert found.tolist() == expected
    np.testing.assert_allclose(scores, rows[found] @ query, atol=1e-5)


@quick
@given(seeds, st.integers(1, 200), st.integers(1, 50), st.sampled_from([0, 0.1, 0.8, 1]))
def test_a_scan_gives_the_allowed_codes_with_the_highest_sums(seed, count, top, share):
    """FAISS rounds the weights to eight bits."""
    rng = np.random.default_rng(seed)
    signs, weights, allowed = rng.choice([-1, 1], (count, 256)), rng.normal(size=256), rng.random(count) < share
    found, sums = Codes(np.packbits(signs > 0, axis=1, bitorder="little")).search(weights, top, allowed)
    assert allowed[found].all()
    np.testing.assert_allclose(sums, signs[found] @ weights, atol=1)
    np.testing.assert_allclose(sums, np.sort(signs[allowed] @ weights)[::-1][:top], atol=1)


@pytest.mark.parametrize(
    ("device", "room", "excluded", "searches"),
    [("auto", 40, 12, 1), ("auto", 40, 13, 0), ("cpu", 40, 12, 0), ("auto", 39, 12, 0)],
)
def test_the_gpu_is_used_only_where_it_can_fill_the_page(device, room, excluded, searches):
    """The excluded rows are the best ones."""
    vectors, gpu = on_fake_gpu(np.arange(40.0, 0, -1)[:, None], device, room=room)
    found, _ = vectors.search(np.ones(1), 4, np.arange(40) >= excluded)
    assert (found.tolist(), gpu.searches) == (list(range(excluded, excluded + 4)), searches)
