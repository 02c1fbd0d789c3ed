"""Writing frames as an MP4 that every browser plays."""

from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

TICKS = 1000  # in a second
BT601, LIMITED_RANGE = 6, 1  # FFmpeg's codes for what OpenCV converts to; a browser would guess from the size
ENCODER = {"preset": "ultrafast", "crf": "22"}
MUXER = {"movflags": "+faststart", "fflags": "+bitexact"}


def write_mp4(frames: Iterable[tuple[float, np.ndarray]], size: tuple[int, int], fps: int, out: Path) -> None:
    """H.264 in yuv420p, with no sound and no metadata.

    `frames` are seconds, rising from 0, and RGB pixels of `size`, whose width and height are even. `fps` is their
    highest rate.
    """
    # Opened by its full path, so that no name is taken for one of FFmpeg's protocols.
    with av.open(str(out.absolute()), "w", "mp4", container_options=MUXER) as container:
        stream = container.add_stream("libx264", fps, ENCODER)
        codec = stream.codec_context
        codec.width, codec.height = size
        codec.pix_fmt, codec.colorspace, codec.color_range = "yuv420p", BT601, LIMITED_RANGE
        codec.time_base = Fraction(1, TICKS)
        codec.thread_type = "FRAME"

        def encode(frame: av.VideoFrame | None) -> None:
            for packet in stream.encode(frame):
                packet.duration = TICKS // fps  # counts for the last one only, which would otherwise not be shown
                container.mux(packet)

        stamp = -1
        for time_s, pixels in frames:
            planes = np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2YUV_I420), np.uint8)
            frame = av.VideoFrame.from_ndarray(planes, "yuv420p")
            frame.pts = stamp = max(round(time_s * TICKS), stamp + 1)
            encode(frame)
        encode(None)
