"""One pass of a decoder over a recording, from its start or from a key frame."""

import math
from collections import deque
from collections.abc import Generator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import av
from av.video.stream import VideoStream

from index.media.containers import (
    INDEXED_FORMATS,
    MAX_PIXELS,
    RAW_FORMATS,
    container_of,
    duration_of,
    format_of,
    open_video,
    seconds,
)
from index.media.packets import Timeline, from_key_frame


class DamageError(Exception):
    """A threaded pass met damage. Threads conceal it differently on every run, so one thread has to take over."""


@dataclass(frozen=True)
class Decoded:
    frame: av.VideoFrame
    stamp: int  # in the stream's ticks
    aspect: float  # a pixel's width over its height; 0 where unstated
    after_loss: bool  # a packet since the frame before could not be decoded
    estimated: bool  # any time so far

    @property
    def damaged(self) -> bool:
        return self.frame.is_corrupt or (self.after_loss and not self.frame.key_frame)


def decode(path: Path, start: int | None, *, threaded: bool) -> Generator[Decoded, None, None]:
    """Frames in display order, from a key frame at or before the stamp `start`, or from the first."""
    with open_video(path) as stream:
        codec = stream.codec_context
        codec.options = {**MAX_PIXELS, "err_detect": "explode" if threaded else "0"}
        codec.thread_type = "FRAME"
        codec.thread_count = 0 if threaded else 1
        # These formats stamp packets in decoding order, so reordered frames have to be counted from the start.
        counted = codec.has_b_frames and format_of(stream) in ("avi", *RAW_FORMATS)
        timeline = Timeline(stream)
        packets = iter(timeline)
        if start is not None and not counted:
            _seek(stream, start)
            packets = from_key_frame(packets, start)
        waiting: deque[int] = deque()
        # The header's shape outranks the codec's, but speaks only for the first size.
        aspects = {(codec.width, codec.height): float(stream.sample_aspect_ratio or 0)}
        lost = math.inf  # the earliest stamp of a packet that failed, until a frame follows it
        for packet in chain(packets, [None]):
            if counted and packet is not None and packet.pts is not None:
                waiting.append(packet.pts)
            frames = _decode_packet(stream, packet)
            if threaded and (frames is None or any(frame.is_corrupt for frame in frames)):
                raise DamageError
            if frames is None and packet is not None:
                lost = min(lost, packet.pts or 0)
            for frame in frames or ():
                stamp = _next_stamp(waiting, frame) if counted else frame.pts
                if stamp is not None:
                    aspect = aspects.setdefault((frame.width, frame.height), float(codec.sample_aspect_ratio or 0))
                    yield Decoded(frame, stamp, aspect, stamp >= lost, timeline.estimated)
                    if stamp >= lost:
                        lost = math.inf


def _decode_packet(stream: VideoStream, packet: av.Packet | None) -> list[av.VideoFrame] | None:
    try:
        return stream.codec_context.decode(packet)
    except av.FFmpegError:
        return None


def _next_stamp(waiting: deque[int], frame: av.VideoFrame) -> int | None:
    while frame.key_frame and waiting and waiting[0] < (frame.pts or 0):  # left by frames that were lost
        waiting.popleft()
    return waiting.popleft() if waiting else None


def _seek(stream: VideoStream, stamp: int) -> None:
    within = seconds(stream, stamp - (stream.start_time or 0)) < (duration_of(stream) or 0)
    if within and format_of(stream) in INDEXED_FORMATS:
        with suppress(av.FFmpegError):  # reading on from the start gets there too
            container_of(stream).seek(stamp, stream=stream)
