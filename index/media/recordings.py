"""Recordings, as upright RGB frames in their display shape, sampled by timestamp."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np

RECORDING_SUFFIXES = frozenset({".mp4"})


@dataclass(frozen=True)
class Frame:
    number: int
    offset_s: float
    pixels: np.ndarray


def read_frames(path: Path, fps: float) -> Iterator[Frame]:
    last = -1
    with av.open(str(path)) as container:
        for number, frame in enumerate(container.decode(video=0)):
            slot = math.floor(frame.time * fps + 1e-6)
            if slot > last:
                last = slot
                yield Frame(number, frame.time, frame.to_ndarray(format="rgb24"))
