"""A proposer that never changes need see a scene only once."""

import hashlib

import numpy as np

from export.bundle import Bundle

Finds = dict[tuple[bytes, tuple[int, ...], float | None], tuple[np.ndarray, np.ndarray]]


class Remembering(Bundle):
    def __init__(self, bundle: Bundle, finds: Finds) -> None:
        """Bundles that have the same proposer may share their `finds`."""
        super().__init__(bundle.manifest, bundle.runner)
        self.finds = finds

    def find_people(self, scene: np.ndarray, min_height: float | None = None) -> tuple[np.ndarray, np.ndarray]:
        key = hashlib.blake2b(scene.tobytes()).digest(), scene.shape, min_height
        if key not in self.finds:
            self.finds[key] = super().find_people(scene, min_height)
        return self.finds[key]
