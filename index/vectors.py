"""Exact search by cosine, and a scan of codes. FAISS is used here and nowhere else."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import faiss
import numpy as np

from mos_model.command import Device

GPU_MOST_RESULTS = 2048

log = logging.getLogger(__name__)


class Vectors:
    """Rows are numbered in the order in which they were added. The caller keeps threads apart."""

    def __init__(self, dimensions: int, device: Device) -> None:
        self._cpu = faiss.IndexFlatIP(dimensions)
        self._gpu = None
        if device != "cpu" and faiss.get_num_gpus() > 0:
            with self._else_on_cpu():
                self._resources = faiss.StandardGpuResources()  # it must outlive the index
                self._gpu = faiss.index_cpu_to_gpu(self._resources, 0, faiss.IndexFlatIP(dimensions))

    def add(self, vectors: np.ndarray) -> None:
        vectors = np.ascontiguousarray(vectors, np.float32)
        self._cpu.add(vectors)
        if self._gpu is not None:
            with self._else_on_cpu():
                self._gpu.add(vectors)

    def clear(self) -> None:
        self._cpu.reset()
        if self._gpu is not None:
            self._gpu.reset()

    @contextmanager
    def _else_on_cpu(self) -> Iterator[None]:
        """The CPU holds every vector too, so a GPU that is full costs only speed."""
        try:
            yield
        except RuntimeError:
            log.warning("FAISS cannot use the GPU, which may be full. Ranking runs on the CPU.")
            self._gpu = None

    def search(self, query: np.ndarray, top: int, allowed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The best of the rows that the mask allows, and their scores, best first."""
        allowed_count, query = int(np.count_nonzero(allowed)), np.asarray(query, np.float32)[None]
        top = min(top, allowed_count)
        if not top:
            return np.zeros(0, np.int64), np.zeros(0, np.float32)
        # A GPU index ignores a selector without a word. It is asked for enough rows to cover all that are excluded,
        # and where that is more than it can return, the CPU filters.
        enough = top + len(allowed) - allowed_count
        if self._gpu is not None and enough <= GPU_MOST_RESULTS:
            (scores,), (rows,) = self._gpu.search(query, enough)
        else:
            rows, scores = _search(self._cpu, faiss.SearchParameters(), query, top, allowed)
        kept = np.flatnonzero((rows >= 0) & allowed[rows])
        kept = kept[np.lexsort((rows[kept], -scores[kept]))][:top]
        return rows[kept], scores[kept]


class Codes:
    """Rows of packed bits, scanned on the CPU. Each four bits are one corner of a cube to FAISS's product quantiser."""

    def __init__(self, codes: np.ndarray) -> None:
        bits, rows = 8 * codes.shape[1], np.arange(len(codes), dtype=np.int64)
        # An inverted file with one list, since the plain fast scan takes no selector.
        self._coarse = faiss.IndexFlatIP(bits)  # it must outlive the index
        self._coarse.add(np.zeros((1, bits), np.float32))
        plain = faiss.IndexIVFPQ(self._coarse, bits, 1, bits // 4, 4, faiss.METRIC_INNER_PRODUCT)
        corners = 2 * (np.arange(16)[:, None] >> np.arange(4) & 1) - 1
        faiss.copy_array_to_vector(np.tile(corners.ravel(), bits // 4).astype(np.float32), plain.pq.centroids)
        assert plain.invlists is not None
        plain.invlists.add_entries(0, len(codes), faiss.swig_ptr(rows), faiss.swig_ptr(codes))
        plain.by_residual, plain.is_trained, plain.ntotal = False, True, len(codes)
        self._index = faiss.IndexIVFPQFastScan(plain)
        self._index.orig_invlists = None  # those of `plain`, which ends here

    def search(self, weights: np.ndarray, top: int, allowed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The allowed rows with the highest sums of the weights, each with the sign of its bit, and those sums."""
        query = np.asarray(weights, np.float32)[None]
        rows, sums = _search(self._index, faiss.SearchParametersIVF(), query, top, allowed)
        return rows[rows >= 0], sums[rows >= 0]


def _search(
    index: faiss.Index, parameters: faiss.SearchParameters, query: np.ndarray, top: int, allowed: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """On the CPU. Missing results are rows of -1."""
    if not allowed.all():
        bits = np.packbits(allowed, bitorder="little")
        selector = faiss.IDSelectorBitmap(len(bits), faiss.swig_ptr(bits))  # both must outlive the search
        parameters.sel = selector
    (scores,), (rows,) = index.search(query, top, params=parameters)
    return rows, scores
