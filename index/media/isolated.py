"""The loader, run in a decoder's process: for a build or a server, which must outlive any one file."""

import math
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

import numpy as np

from index.media import pictures, recordings
from index.media.processes import call, stream


@dataclass(frozen=True)
class Sample:
    """A sampled frame. `size` is its own width and height, at whatever size its `pixels` were asked for."""

    offset_s: float
    size: tuple[int, int]
    pixels: np.ndarray


@dataclass
class Reading:
    """One pass over a file, with the facts of its `Recording` as they stand after the latest sample."""

    path: Path
    recorded: datetime | None = None
    duration_s: float | None = None
    end_s: float = 0.0
    gaps: list[tuple[float, float]] = field(default_factory=list)
    pauses: list[tuple[float, float]] = field(default_factory=list)
    estimated: bool = False

    def samples(
        self, fps: float, start_s: float, end_s: float = math.inf, size: tuple[int, int] | None = None
    ) -> Generator[Sample, None, None]:
        """As `Recording.frames`."""
        with closing(stream(_samples, self.path.absolute(), (fps, start_s, end_s), size)) as answers:
            for facts, sample in answers:
                vars(self).update(vars(facts))
                if sample:
                    yield sample


def read_dated(path: Path) -> tuple[np.ndarray, datetime | None]:
    """A picture, and when it was taken."""
    return call(_dated, path.absolute())


def read_picture(source: Path | bytes) -> np.ndarray:
    return call(pictures.read_picture, source if isinstance(source, bytes) else source.absolute())


def frame_at(path: Path, offset_s: float) -> np.ndarray:
    return call(recordings.frame_at, path.absolute(), offset_s)


def _dated(path: Path) -> tuple[np.ndarray, datetime | None]:
    with pictures.open_picture(path) as image:
        taken = pictures.taken_at(image)
        return pictures.pixels(image), taken


def _samples(
    path: Path, span: tuple[float, float, float], size: tuple[int, int] | None
) -> Iterator[tuple[Reading, Sample | None]]:
    with recordings.Recording(path) as video:

        def facts() -> Reading:
            return Reading(
                path, video.recorded, video.duration_s, video.end_s, video.gaps, video.pauses, video.estimated
            )

        for frame in video.frames(*span):
            yield facts(), Sample(frame.offset_s, frame.size, frame.scaled(*size) if size else frame.pixels)
        yield facts(), None
