"""A unit vector in one bit for each dimension: its signs after a fixed rotation. Nothing is learnt, or goes stale."""

import math
from functools import cache, reduce

import numpy as np

FEWEST_BITS = 256


def bits_of(dimensions: int) -> int:
    return max(1 << (dimensions - 1).bit_length(), FEWEST_BITS)


def encode(vectors: np.ndarray) -> np.ndarray:
    """(n, bits / 8) bytes."""
    return np.packbits(vectors @ _rotation(vectors.shape[1]) > 0, axis=1, bitorder="little")


def weights_of(query: np.ndarray) -> np.ndarray:
    """Their sum, each with the sign of a code's bit, estimates the cosine between the query and that code's vector."""
    rotated = np.asarray(query, np.float32) @ _rotation(len(query))
    return rotated * math.sqrt(math.pi / 2 / len(rotated))


def error_of(dimensions: int) -> float:
    """The standard deviation of that estimate."""
    return math.sqrt((math.pi / 2 - 1) / bits_of(dimensions))


@cache
def _rotation(dimensions: int) -> np.ndarray:
    """Shuffled rows of a Hadamard matrix, which spread each dimension evenly over all bits. Stored codes rely on it."""
    bits, frozen = bits_of(dimensions), np.random.RandomState(0)  # the one generator that NumPy never changes
    hadamard = reduce(np.kron, [np.array([[1, 1], [1, -1]], np.int8)] * (bits.bit_length() - 1))
    rows = hadamard[frozen.permutation(bits)[:dimensions]] * frozen.choice([-1, 1], (dimensions, 1))
    return (rows / math.sqrt(bits)).astype(np.float32)
