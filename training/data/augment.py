"""Changes of look that leave a person who they are. Pictures are (height, width, 3) RGB bytes."""

import cv2
import numpy as np
from numpy.random import Generator

from mos_model.resizing import resize

LUMA = np.array([0.299, 0.587, 0.114])


def recolour(picture: np.ndarray, rng: Generator, strength: float, grey: float) -> np.ndarray:
    """Random brightness, contrast, saturation and white balance; grey with probability `grey`."""
    brightness, contrast, saturation = np.exp(rng.uniform(-strength, strength, 3))
    balance = np.exp(rng.uniform(-strength, strength, 3) / 5)
    if rng.random() < grey:
        saturation, balance = 0, np.ones(3)
    mixing = brightness * balance[:, None] * (saturation * np.eye(3) + (1 - saturation) * LUMA)
    offset = (1 - contrast) * brightness * picture[::4, ::4].mean()
    return cv2.transform(picture, np.column_stack([contrast * mixing, np.full(3, offset)]))


def coarsen(picture: np.ndarray, scale: float) -> np.ndarray:
    """The picture as a camera with `scale` times the resolution would show it."""
    height, width = picture.shape[:2]
    return resize(resize(picture, max(round(width * scale), 1), max(round(height * scale), 1)), width, height)


def refilm(picture: np.ndarray, rng: Generator) -> np.ndarray:
    """The picture through another camera: its tone curves, its focus or sharpening, its noise and its compression."""
    if rng.random() < 0.5:
        gammas = np.exp(rng.uniform(-0.35, 0.35) + rng.uniform(-0.08, 0.08, 3))
        picture = cv2.LUT(picture, (255 * np.linspace(0, 1, 256)[:, None, None] ** gammas).round().astype(np.uint8))
    if rng.random() < 0.5:
        detail = rng.uniform(0, 2.5)
        blurred = cv2.GaussianBlur(picture, (5, 5), rng.uniform(0.6, 1.5))
        picture = cv2.addWeighted(picture, detail, blurred, 1 - detail, 0)
    if rng.random() < 0.3:
        noise = rng.integers(0, 256, picture.shape, np.uint8)
        level = rng.uniform(0.02, 0.1)
        picture = cv2.addWeighted(picture, 1, noise, level, -127.5 * level)
    if rng.random() < 0.3:
        _, coded = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(25, 90))])
        picture = np.asarray(cv2.imdecode(coded, cv2.IMREAD_COLOR))
    return picture


def flip(picture: np.ndarray, rng: Generator) -> np.ndarray:
    return cv2.flip(picture, 1) if rng.random() < 0.5 else picture
