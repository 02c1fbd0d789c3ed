"""Finding people with the `paper` preset, which sees a whole scene once, at the size that it was trained at."""

import numpy as np

from export.passes import SMALLEST_KEPT, Propose
from mos_model import boxes
from mos_model.config import LEAST_SCORE
from mos_model.resizing import fit_scene


def find_people(propose: Propose, scene: np.ndarray, min_height: float, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Boxes in the scene's pixels and their confidences, the most confident first."""
    pixels, scale = fit_scene(scene, size)
    (confidences,), (found,) = propose(pixels[None])
    found = boxes.clip(found / scale, scene.shape[1], scene.shape[0])
    sizes = boxes.sizes(found)
    kept = (confidences > LEAST_SCORE) & (sizes.max(1) >= SMALLEST_KEPT * min_height) & (sizes.min(1) >= 2)
    return found[kept], confidences[kept]
