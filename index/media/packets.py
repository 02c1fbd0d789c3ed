"""A recording's packets, on one timeline that never restarts.

Times are settled before decoding, so a reader can pass over packets unread and still agree with one that read all.
"""

from collections.abc import Iterator
from itertools import chain, pairwise

import av
from av.video.stream import VideoStream

from index.media.containers import INDEXED_FORMATS, RAW_FORMATS, container_of, format_of, rate_of, seconds
from index.media.pictures import MediaError
from index.media.watchdog import note_progress

DEEPEST_REORDERING = 16
FAILURES_IN_A_ROW = 100
LONGEST_KEY_INTERVAL = 2000  # packets held in memory while looking for a later key frame


class Timeline:
    """Iterates over a stream's packets, rewriting each `pts`. `estimated` turns true once one had to be made up."""

    def __init__(self, stream: VideoStream) -> None:
        self.stream = stream
        self.estimated = False

    def __iter__(self) -> Iterator[av.Packet]:
        raw = format_of(self.stream) in RAW_FORMATS
        avi = format_of(self.stream) == "avi"
        step = max(1, round(1 / rate_of(self.stream) / (seconds(self.stream, 1) or 1)))
        # Matroska stores no decoding times, and FFmpeg's guesses can be out by as much as frames are reordered.
        slack = step * (DEEPEST_REORDERING if format_of(self.stream) in INDEXED_FORMATS else 1)
        shift = 0
        previous: int | None = None
        end: int | None = None
        for packet, following in pairwise(chain(_demux(self.stream), [None])):
            assert packet is not None
            stamp = packet.dts if avi or packet.pts is None else packet.pts
            if raw or stamp is None:
                self.estimated = True
                stamp = end or 0
            else:
                if end is not None and _breaks(previous, packet.dts, following.dts if following else None, slack):
                    self.estimated = True
                    shift = end - stamp
                stamp += shift
            previous = packet.dts
            packet.pts = stamp
            end = stamp + step if end is None else max(end, stamp + step)
            yield packet


def _breaks(previous: int | None, current: int | None, following: int | None, slack: int) -> bool:
    """Whether decoding times restart here, stand still, or leap ahead for one damaged packet."""
    if previous is None or current is None:
        return False
    if current < previous - slack or previous == current == following:
        return True
    return following is not None and previous <= following < current - slack


def _demux(stream: VideoStream) -> Iterator[av.Packet]:
    failures = 0
    while failures < FAILURES_IN_A_ROW:
        try:
            for packet in container_of(stream).demux(stream):
                if packet.size:
                    note_progress()
                    failures = 0
                    yield packet
            return
        except OSError as error:  # the drive failed, not the recording: the rest must not pass for a gap
            raise MediaError(error.strerror) from error
        except av.FFmpegError:
            failures += 1


def from_key_frame(packets: Iterator[av.Packet], stamp: int) -> Iterator[av.Packet]:
    """The packets from the last key frame at or before `stamp`."""
    held: list[av.Packet] = []
    for packet in packets:
        late = (packet.pts or 0) > stamp
        if packet.is_keyframe and not late:
            held.clear()
        held.append(packet)
        if late or len(held) > LONGEST_KEY_INTERVAL:
            break
    return chain(held, packets)
