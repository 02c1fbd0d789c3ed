"""The one way in which pictures are resized, for training and for a bundle alike."""

import cv2
import numpy as np

LONGER_SIDE = 5 / 3


def resize(picture: np.ndarray, width: int, height: int) -> np.ndarray:
    """Resize without aliasing. Halving and then interpolating is several times faster than a general area filter."""
    while picture.shape[0] >= 2 * height and picture.shape[1] >= 2 * width:
        rows, columns = picture.shape[0] // 2, picture.shape[1] // 2
        picture = cv2.resize(picture, (columns, rows), interpolation=cv2.INTER_LINEAR)
    return cv2.resize(picture, (width, height), interpolation=cv2.INTER_LINEAR)


def fit_scene(scene: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """A scene at the `paper` preset's input size, and the four factors that take a box there."""
    height, width = scene.shape[:2]
    scale = min(size / min(height, width), LONGER_SIDE * size / max(height, width))
    columns, rows = max(round(width * scale), 1), max(round(height * scale), 1)
    return resize(scene, columns, rows), np.tile([columns / width, rows / height], 2).astype(np.float32)
