"""Where an embedder responds in a crop, as the crop's style changes (the supplement's Figure 2)."""

from collections.abc import Sequence

import numpy as np
import torch.nn.functional as F
from PIL import Image, ImageEnhance
from torch import Tensor

from mos_model.errors import MosError
from training.analysis.stages import Stages

ENHANCERS = {"contrast": ImageEnhance.Contrast, "brightness": ImageEnhance.Brightness, "saturation": ImageEnhance.Color}
CHANGES = tuple((quality, factor) for quality in ENHANCERS for factor in (0.5, 1.5))
DEFAULT_STAGE = 3


def restyle(crop: np.ndarray) -> list[np.ndarray]:
    """The crop itself, and then under each of `CHANGES`."""
    picture = Image.fromarray(crop)
    return [crop, *(np.asarray(ENHANCERS[quality](picture).enhance(factor)) for quality, factor in CHANGES)]


def activation_maps(stages: Stages, styled: Sequence[list[np.ndarray]], stage: int | None) -> tuple[int, np.ndarray]:
    """The stage, counted from 1, and its (crops, styles, rows, columns) maps of crops that were restyled."""
    maps = stages.measure((picture for pictures in styled for picture in pictures), _strength)
    stage = stage or min(DEFAULT_STAGE, len(maps))
    if stage > len(maps):
        raise MosError(f"The model has no stage {stage}. Give --stage a number from 1 to {len(maps)}.")
    return stage, np.stack(np.split(maps[stage - 1], len(styled)))


def _strength(maps: Tensor) -> Tensor:
    """Each position's length over the channels, whose signs would cancel in a sum. A whole map has unit length."""
    lengths = maps.norm(dim=1)
    return F.normalize(lengths.flatten(1)).view_as(lengths)


def steadiness(maps: np.ndarray) -> dict[str, float]:
    """For each quality, the mean correlation of a changed crop's map with the original's. A flat map counts as 0."""
    flat = maps.reshape(*maps.shape[:2], -1).astype(np.float64)
    flat -= flat.mean(2, keepdims=True)
    flat /= np.linalg.norm(flat, axis=2, keepdims=True).clip(1e-12)
    correlations, qualities = (flat[:, 1:] * flat[:, :1]).sum(2), np.array([quality for quality, _ in CHANGES])
    return {quality: float(correlations[:, qualities == quality].mean()) for quality in ENHANCERS}
