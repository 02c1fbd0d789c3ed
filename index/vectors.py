"""Exact search by cosine. FAISS is used here and nowhere else."""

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

    @contextmanager
    def _else_on_cpu(self) -> Iterator[None]:
        """The CPU holds every vector too, so a GPU that is full costs only speed."""
        try:
            yield
        except RuntimeError:
            log.warning("FAISS cannot use the GPU, which may be full. Ranking runs on the CPU.")
            self._gpu = None

    def rows(self, rows: np.ndarray) -> np.ndarray:
        return self._cpu.reconstruct_batch(np.asarray(rows, np.int64))

    def search(self, query: np.ndarray, top: int, allowed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The best of the rows that the mask allows, and their scores, best first."""
        allowed_count, query = int(allowed.sum()), np.asarray(query, np.float32)[None]
        top = min(top, allowed_count)
        if not top:
            return np.zeros(0, np.int64), np.zeros(0, np.float32)
        # A GPU index ignores a selector without a word. It is asked for enough rows to cover all that are excluded,
        # and where that is more than it can return, the CPU filters.
        enough = top + len(allowed) - allowed_count
        if self._gpu is not None and enough <= GPU_MOST_RESULTS:
            (scores,), (rows,) = self._gpu.search(query, enough)
        else:
            bits = np.packbits(allowed, bitorder="little")
            selector = faiss.IDSelectorBitmap(len(bits), faiss.swig_ptr(bits))
            parameters = faiss.SearchParameters()
            parameters.sel = selector
            (scores,), (rows,) = self._cpu.search(query, top, params=parameters)
        kept = np.flatnonzero((rows >= 0) & allowed[rows])
        kept = kept[np.lexsort((rows[kept], -scores[kept]))][:top]
        return rows[kept], scores[kept]
