"""Small recordings for tests."""

import struct
from datetime import timedelta
from fractions import Fraction

import av
import numpy as np

ENCODER_OPTIONS = {
    "libx264": {"preset": "veryfast", "crf": "18", "sc_threshold": "0"},
    "libx265": {"preset": "ultrafast", "x265-params": "log-level=none:pools=none"},
}
BITS = 8


def write_recording(
    path, frames, fps=10, codec="libx264", *, times=None, options=None, muxer=None, aspect=None, rotation=0, tags=None
):
    """Encode RGB frames, with a key frame every tenth, in the format of the path's suffix. Returns the path.

    `times` are the frames' seconds where not evenly spaced; `options` go to the encoder, `muxer` to the format.
    """
    frames = list(frames)
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", container_options=muxer or {}) as container:
        container.metadata.update(tags or {})
        stream = container.add_stream(codec, fps, {"g": "10"} | ENCODER_OPTIONS.get(codec, {}) | (options or {}))
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        stream.codec_context.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        stream.codec_context.thread_count = 1
        if times is not None:
            stream.codec_context.time_base = Fraction(1, 1000)
        if aspect:
            stream.codec_context.sample_aspect_ratio = aspect
        if rotation:
            stream.set_display_rotation(rotation)
        for number, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), format="rgb24")
            frame.pts = number if times is None else round(times[number] * 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def write_dav(path, frames, start, fps=10):
    """A Dahua recording whose clock begins at the datetime `start`. FFmpeg reads the format but does not write it."""
    with av.open(str(write_recording(path.with_suffix(".h264"), frames, fps, options={"bf": "0"}))) as source:
        packets = [(bytes(packet), packet.is_keyframe) for packet in source.demux() if packet.size]
    path.with_suffix(".h264").unlink()
    with path.open("wb") as file:
        for number, (data, key) in enumerate(packets):
            at = start + timedelta(seconds=number / fps)
            date = (at.year - 2000) << 26 | at.month << 22 | at.day << 17 | at.hour << 12 | at.minute << 6 | at.second
            size, milliseconds = len(data) + 36, number * 1000 // fps % 65536
            file.write(struct.pack("<4sB3xIIIHBx", b"DHAV", 0xFD if key else 0xFC, number, size, date, milliseconds, 4))
            file.write(bytes([0x81, 0, 8, fps]) + data + struct.pack("<4sI", b"dhav", size))
    return path


def numbered_frames(count, width=64, height=48, first=0):
    """Frames of a drifting texture, each with its number in a strip along the top, for `number_in`."""
    texture = (
        np.random.default_rng(0).integers(0, 256, (height // 4, width // 4, 3), np.uint8).repeat(4, 0).repeat(4, 1)
    )
    frames = []
    for number in range(first, first + count):
        frame = np.roll(texture, number, axis=1)
        frame[: height // 3] = 255 * (number >> np.arange(width) * BITS // width & 1)[:, None]
        frames.append(frame)
    return frames


def number_in(pixels):
    height, width = pixels.shape[:2]
    return sum(int(pixels[height // 6, int((bit + 0.5) * width / BITS), 1] > 127) << bit for bit in range(BITS))


def packet_spans(path):
    """Where each video packet lies in the file, as (start, size), in decoding order."""
    with av.open(str(path)) as container:
        return [(packet.pos, packet.size) for packet in container.demux(video=0) if packet.size]
