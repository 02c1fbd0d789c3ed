"""The one way in which pictures are resized, for training and for a bundle alike."""

import cv2
import numpy as np


def resize(picture: np.ndarray, width: int, height: int) -> np.ndarray:
    """Resize without aliasing. Halving and then interpolating is several times faster than a general area filter."""
    while picture.shape[0] >= 2 * height and picture.shape[1] >= 2 * width:
        rows, columns = picture.shape[0] // 2, picture.shape[1] // 2
        picture = cv2.resize(picture, (columns, rows), interpolation=cv2.INTER_LINEAR)
    return cv2.resize(picture, (width, height), interpolation=cv2.INTER_LINEAR)
