"""One decoded frame, turned into upright RGB pixels in its display shape only when they are asked for."""

import threading

import av
import numpy as np
from av.filter import Graph
from av.video.reformatter import VideoReformatter

from index.media.pictures import MediaError
from mos_model.resizing import resize

# Width of a pixel over its height, for sizes that recorders squeeze without saying so: single fields, and "1080N".
UNSTATED_ASPECTS = {
    (704, 288): 6 / 11,
    (720, 288): 6 / 11,
    (704, 240): 5 / 11,
    (720, 240): 5 / 11,
    (960, 1080): 2.0,
    (944, 1080): 2.0,
}
GREATEST_STRETCH = 4


class Frame:
    """`number` counts frames from where decoding began; `offset_s` is from the recording's first frame.

    `size` is the width and height of `pixels`.
    """

    def __init__(self, number: int, offset_s: float, decoded: av.VideoFrame, aspect: float) -> None:
        self.number = number
        self.offset_s = offset_s
        self.size = _display_size(decoded, aspect)
        self._content: av.VideoFrame | np.ndarray = decoded
        self._lock = threading.Lock()

    @property
    def pixels(self) -> np.ndarray:
        """(height, width, 3) uint8. Any thread may read it, also after the recording is closed."""
        with self._lock:
            if isinstance(self._content, av.VideoFrame):
                self._content = _upright(self._content, *self.size, "BICUBIC")
            return self._content

    def scaled(self, width: int, height: int) -> np.ndarray:
        """`pixels` at another size, in an array of its own. A small size costs far less than `pixels` does."""
        with self._lock:
            if isinstance(self._content, av.VideoFrame):
                return _upright(self._content, width, height, "BILINEAR")
            return resize(self._content, width, height).copy()


def _quarter_turns(frame: av.VideoFrame) -> int:
    return round(frame.rotation / 90)


def _display_size(frame: av.VideoFrame, aspect: float) -> tuple[int, int]:
    if not 1 / GREATEST_STRETCH <= aspect <= GREATEST_STRETCH:
        aspect = UNSTATED_ASPECTS.get((frame.width, frame.height), 1.0)
    # Stretch the short side: shrinking the long one would throw detail away.
    width, height = round(frame.width * max(aspect, 1)), round(frame.height / min(aspect, 1))
    return (height, width) if _quarter_turns(frame) % 2 else (width, height)


def _upright(frame: av.VideoFrame, width: int, height: int, interpolation: str) -> np.ndarray:
    turns = _quarter_turns(frame)
    if turns % 2:
        width, height = height, width
    try:
        if frame.interlaced_frame:
            frame = _top_field(frame)
        rgb = VideoReformatter().reformat(frame, width, height, "rgb24", interpolation=interpolation, threads=1)
    except av.FFmpegError as error:
        raise MediaError(f"its frames cannot be converted to RGB ({error.strerror})") from error
    return np.ascontiguousarray(np.rot90(rgb.to_ndarray(), turns))


def _top_field(frame: av.VideoFrame) -> av.VideoFrame:
    """One instant of an interlaced frame. It needs no neighbours, so it is the same wherever decoding began."""
    graph = Graph()
    source = graph.add_buffer(width=frame.width, height=frame.height, format=frame.format, time_base=frame.time_base)
    graph.link_nodes(source, graph.add("field", "top"), graph.add("buffersink")).configure()
    graph.vpush(frame)
    return graph.vpull()
