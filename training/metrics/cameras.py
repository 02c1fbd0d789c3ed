"""Per-camera statistics: what one camera adds to all its vectors says nothing about who is in them."""

import numpy as np

POOLED_CROPS = 20
"""Each camera's statistics are blended with those of all cameras, which count as this many of its crops."""
SMALLEST = 1e-12


def standardise_by_camera(vectors: np.ndarray, cameras: np.ndarray) -> np.ndarray:
    """(n, dimensions) vectors, less their camera's mean, over its deviation, at unit length. It uses no identities."""
    result = np.empty(vectors.shape, np.float32)
    pooled_mean, pooled_variance = vectors.mean(0), vectors.var(0)
    for camera in np.unique(cameras):
        own = vectors[cameras == camera]
        share = len(own) / (len(own) + POOLED_CROPS)
        mean = share * own.mean(0) + (1 - share) * pooled_mean
        variance = share * own.var(0) + (1 - share) * pooled_variance
        result[cameras == camera] = (own - mean) / np.sqrt(variance + SMALLEST)
    return result / np.linalg.norm(result, axis=1, keepdims=True).clip(SMALLEST)
