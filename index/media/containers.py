"""Opening a video file safely, and what its header says."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from fractions import Fraction
from pathlib import Path
from typing import cast

import av
from av.container import InputContainer
from av.video.stream import VideoStream

from index import limits
from index.media.pictures import MediaError, check_size, plausible

RAW_FORMATS = ("h264", "hevc", "m4v", "mpegvideo", "mjpeg", "jpeg_pipe", "mpjpeg")
INDEXED_FORMATS = ("mov", "matroska")  # their timestamps do not restart, so a jump loses nothing
# None of these refers to other files or to addresses, as playlists and concat scripts do.
FORMATS = ("mov", "matroska", "avi", "mpegts", "mpeg", "dhav", "flv", "asf", "ogg", "mxf", *RAW_FORMATS)
MAX_PIXELS = {"max_pixels": str(limits.MEGAPIXELS * 10**6)}
OPTIONS = {
    "format_whitelist": ",".join(FORMATS),
    "protocol_whitelist": "file",
    "correct_ts_overflow": "0",  # it would read timestamps that restart as a leap of 26 hours
}
USUAL_RATE = Fraction(25)


@contextmanager
def open_video(path: Path) -> Iterator[VideoStream]:
    """The file's main video stream, recognised by content."""
    try:
        container = av.open(f"file:{path}", options=OPTIONS | MAX_PIXELS)
    except OSError as error:
        raise MediaError(error.strerror) from error
    except av.FFmpegError as error:
        cause = "it is not a recording in a known format, or it is unfinished"
        raise MediaError(cause if path.stat().st_size else "the file is empty") from error
    with container:
        stream = container.streams.best("video")
        if not isinstance(stream, VideoStream) or stream.codec_context is None:
            raise MediaError("it holds no video that can be decoded")
        check_size(stream.codec_context.width, stream.codec_context.height)
        yield stream


def container_of(stream: VideoStream) -> InputContainer:
    return cast(InputContainer, stream.container)


def format_of(stream: VideoStream) -> str:
    """One of FORMATS."""
    return stream.container.format.name.split(",")[0]


def rate_of(stream: VideoStream) -> Fraction:
    """Frames per second. A raw stream's average rate is only FFmpeg's default, so there its guess comes first."""
    rates = [stream.guessed_rate] if format_of(stream) in RAW_FORMATS else [stream.average_rate, stream.guessed_rate]
    return next((Fraction(rate.numerator, rate.denominator) for rate in rates if rate and 0 < rate < 1000), USUAL_RATE)


def seconds(stream: VideoStream, ticks: int) -> float:
    base = stream.time_base
    return ticks * base.numerator / base.denominator if base else 0.0


def duration_of(stream: VideoStream) -> float | None:
    kind = format_of(stream)
    if kind in RAW_FORMATS:
        return None
    ticks = stream.frames if kind == "avi" else stream.duration  # FFmpeg shortens a cut AVI's duration to fit
    if ticks:
        duration = seconds(stream, ticks)
    else:
        duration = (container_of(stream).duration or 0) / av.time_base
        if kind == "matroska":  # it states when it ends
            duration -= seconds(stream, stream.start_time or 0)
    return duration if duration > 0 else None


def recorded_at(stream: VideoStream) -> datetime | None:
    """When the recording began, by its metadata; naive where that is a wall-clock reading."""
    if format_of(stream) == "dhav":  # its timestamps are the recorder's clock
        return plausible(datetime.fromtimestamp(seconds(stream, stream.start_time or 0), UTC).replace(tzinfo=None))
    tags = stream.metadata | stream.container.metadata
    for key in ("com.apple.quicktime.creationdate", "creation_time"):
        with suppress(KeyError, ValueError):
            return plausible(datetime.fromisoformat(tags[key].split(";")[0]))  # a repeated tag is joined
    return None
