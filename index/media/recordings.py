"""Recordings, as upright RGB frames in their display shape, sampled by timestamp."""

import math
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import chain, dropwhile
from pathlib import Path
from typing import Self

import numpy as np

from index.media.containers import duration_of, format_of, open_video, rate_of, recorded_at, seconds
from index.media.coverage import Coverage
from index.media.decoding import DamageError, Decoded, decode
from index.media.frames import Frame
from index.media.packets import Timeline
from index.media.pictures import MediaError

__all__ = ["RECORDING_SUFFIXES", "Frame", "Recording", "frame_at", "read_frames"]

RECORDING_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".flv", ".asf", ".wmv", ".ogv", ".mxf", ".dav"}
    | {".ts", ".mts", ".m2ts", ".mpg", ".mpeg", ".ps", ".vob"}
    | {".h264", ".264", ".h265", ".265", ".hevc", ".mjpeg", ".mjpg"}
)
TOLERANCE = 1e-6
ROUNDING_S = 1e-3  # some formats keep whole milliseconds, so 1/3 s is stored as a little less
LEAST_STEP_S = 1e-3  # between frames whose timestamps repeat or jitter backwards
LOST_HEAD_S = 0.25  # a cut leaves a few frames that refer to what was cut off; more than that is damage
RUN_UPS_S = (0, 30)  # how long before a wanted frame to look for a sound key frame, before reading from the start


class Recording:
    """A video file.

    `recorded`, `duration_s` and `rate` come from the header. `end_s`, `gaps`, `pauses` and `estimated` describe what
    the latest call of `frames` has decoded so far.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        with open_video(path) as stream:
            self.recorded = recorded_at(stream)
            self.duration_s = duration_of(stream)
            self.rate = float(rate_of(stream))
            self._listed = format_of(stream) == "mov"
            self._second = 1 / seconds(stream, 1)  # in ticks
            head = next((packet.pts for packet in Timeline(stream) if not packet.is_discard), None)
        with closing(decode(path, None, threaded=False)) as decoded:
            first = next(decoded, None)
        if first is None or head is None:
            raise MediaError("none of its frames can be decoded")
        self._origin = head if first.stamp - head > LOST_HEAD_S * self._second else first.stamp
        self.estimated = first.estimated
        self._coverage = Coverage(0.0, self.rate, listed=self._listed)
        self._reading: Generator[Decoded, None, None] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._reading is not None:
            self._reading.close()

    @property
    def end_s(self) -> float:
        return self._coverage.end_s

    @property
    def gaps(self) -> list[tuple[float, float]]:
        """Stretches that are missing or damaged. What a decoder can still make of damaged frames is yielded."""
        return self._coverage.gaps

    @property
    def pauses(self) -> list[tuple[float, float]]:
        """Stretches in which the recorder is known to have written nothing."""
        return self._coverage.pauses

    def frames(self, fps: float | None, start_s: float = 0.0, end_s: float = math.inf) -> Iterator[Frame]:
        """The first frame of every 1/fps slot, or all: those of an unbroken read with start_s ≤ offset < end_s.

        Inside a gap the offsets still agree, but how a decoder paints over damage depends on where it began.
        """
        self.close()
        self._reading = reading = self._decode(math.floor(start_s * fps) / fps if fps else start_s)
        self._coverage = coverage = Coverage(start_s, self.rate, listed=self._listed)
        offset_s, last_slot = -math.inf, -1
        with closing(reading):
            for number, decoded in enumerate(reading):
                offset_s = max(self._offset(decoded), offset_s + LEAST_STEP_S)
                if offset_s >= end_s - TOLERANCE:
                    coverage.stop(offset_s, end_s)
                    return
                self.estimated |= decoded.estimated
                coverage.add(
                    offset_s, after_loss=decoded.after_loss, damaged=decoded.damaged, key=decoded.frame.key_frame
                )
                slot = slot_of(offset_s, fps) if fps else number
                if slot > last_slot and offset_s >= start_s - TOLERANCE:
                    yield Frame(number, offset_s, decoded.frame, decoded.aspect)
                last_slot = slot
        if self.duration_s is not None and not self.estimated:
            coverage.finish(min(self.duration_s, end_s))

    def _offset(self, decoded: Decoded) -> float:
        return round(max(decoded.stamp - self._origin, 0) / self._second, 9)

    def _decode(self, start_s: float) -> Generator[Decoded, None, None]:
        """Frames from `start_s` or earlier: on all cores until the first damage, then on one."""
        last: Decoded | None = None
        try:
            for last in self._decode_from(start_s, threaded=True):
                yield last
        except DamageError:
            rest = self._decode_from(self._offset(last) if last else start_s, threaded=False)
            yield from dropwhile(lambda decoded: last is not None and decoded.stamp <= last.stamp, rest)

    def _decode_from(self, start_s: float, *, threaded: bool) -> Iterator[Decoded]:
        for run_up_s in RUN_UPS_S:
            if start_s > run_up_s:
                start = self._origin + round((start_s - run_up_s) * self._second)
                decoded = decode(self.path, start, threaded=threaded)
                first = next(decoded, None)
                if first is not None and first.stamp <= start and not first.damaged:
                    return chain([first], decoded)
        return decode(self.path, None, threaded=threaded)


def slot_of(offset_s: float, fps: float) -> int:
    return math.floor((offset_s + ROUNDING_S) * fps)


def read_frames(path: Path, fps: float | None) -> Iterator[Frame]:
    with Recording(path) as recording:
        yield from recording.frames(fps)


def frame_at(path: Path, offset_s: float) -> np.ndarray:
    """The pixels of the frame at this offset; between two frames, of the later."""
    with Recording(path) as recording:
        for frame in recording.frames(None, offset_s - LEAST_STEP_S / 2):  # an offset may have been rounded
            return frame.pixels
    raise MediaError(f"it has no frame at {offset_s:.1f} s")
