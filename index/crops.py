"""The one path from a person's pixels to a vector, for the gallery and the query alike."""

from collections.abc import Sequence

import cv2
import numpy as np

from export.bundle import Bundle
from index.media.pictures import encode_jpeg
from mos_model.errors import MosError
from mos_model.resizing import resize

LONGEST_SIDE = 256
QUALITY = 95


def stored_crop(pixels: np.ndarray) -> bytes:
    """A crop as it is kept: a JPEG, at its own size or reduced to fit `LONGEST_SIDE`."""
    height, width = pixels.shape[:2]
    if (scale := LONGEST_SIDE / max(height, width)) < 1:
        pixels = resize(pixels, max(round(width * scale), 1), max(round(height * scale), 1))
    return encode_jpeg(pixels, QUALITY)


def crop_pixels(jpeg: bytes) -> np.ndarray:
    pixels = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR_RGB) if jpeg else None
    if pixels is None:
        raise MosError("A crop cannot be read. Make crops with `Index.crop_of`.")
    return pixels


def embed_stored(bundle: Bundle, crops: Sequence[bytes]) -> tuple[np.ndarray, np.ndarray]:
    """Vectors are made from crops as they are kept, so embedding those again gives what a fresh build would."""
    return bundle.embed([crop_pixels(crop) for crop in crops])


def unit(vector: np.ndarray) -> np.ndarray:
    return vector / max(float(np.linalg.norm(vector)), 1e-12)
