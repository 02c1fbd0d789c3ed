"""A few seconds around an appearance's best scene, as a file that every browser plays."""

import math
from collections.abc import Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path

import numpy as np

from index.actors import THIS_USER, Actor
from index.media.encoding import write_mp4
from index.media.isolated import Reading, Sample
from index.media.pictures import MediaError
from index.painting import paint, reduced_size
from index.reader import Index
from index.trail import Trail
from mos_model.errors import MosError
from mos_model.files import replacing

SECONDS, LONGEST_SIDE, FPS = 4.0, 960, 15
"""Small enough to be made while someone waits."""
SHORTEST_S = 2.0
LONGEST_MASKED_GAP_S = 1.1
"""Over a longer gap between sightings, a guessed box would show whoever stands in front."""


def write_clip(
    index: Index,
    appearance: int,
    out: Path,
    *,
    masked: bool = False,
    seconds: float = SECONDS,
    longest_side: int = LONGEST_SIDE,
    by: Actor = THIS_USER,
) -> None:
    """Write an H.264 MP4 of up to `seconds`, with the person boxed; if `masked`, with all but their box covered."""
    index.audit.record(by, "clip", appearance=appearance, path=index.appearance(appearance).path, masked=masked)
    cut_clip(index, appearance, Path(out), masked, seconds, longest_side)


def cut_clip(index: Index, appearance: int, out: Path, masked: bool, seconds: float, longest_side: int) -> float:
    """As `write_clip`. Returns the offset of the clip's first frame in its recording."""
    found = index.appearance(appearance)
    if found.offset_s is None or found.start_s is None or found.end_s is None:
        raise MosError(f"{found.path} is a picture, so it has no clip.")
    file, size = index.source(appearance), reduced_size(found, longest_side)
    trail = Trail(index.sightings(appearance), LONGEST_MASKED_GAP_S if masked else math.inf)

    def painted(frames: Iterator[Sample], first_s: float) -> Iterator[tuple[float, np.ndarray]]:
        for frame in frames:
            # A frame of another size is past a change in mid-file, where the boxes mean nothing.
            box = trail.box_at(frame.offset_s) if frame.size == (found.width, found.height) else None
            yield frame.offset_s - first_s, paint(frame.pixels, found, box, masked=masked)

    frames = Reading(file).samples(FPS, *_stretch(found.start_s, found.offset_s, found.end_s, seconds), size)
    try:
        with closing(frames), replacing(out) as partial:
            if (first := next(frames, None)) is None:
                raise MediaError(f"it has no frame at {found.offset_s:.1f} s")
            write_mp4(painted(chain([first], frames), first.offset_s), size, FPS, partial)
    except MediaError as error:
        raise MosError(f"Cannot read {found.path}: {error}.") from error
    return first.offset_s


def _stretch(start_s: float, best_s: float, end_s: float, seconds: float) -> tuple[float, float]:
    """Around the best scene and inside the appearance, unless that is too short to watch. In whole steps of FPS."""
    spare_s = max(min(SHORTEST_S, seconds) - (end_s - start_s), 0) / 2
    start_s, end_s = start_s - spare_s, end_s + spare_s
    first_s = max(min(best_s - seconds / 2, end_s - seconds), start_s, 0)
    return math.floor(first_s * FPS) / FPS, (math.floor(min(first_s + seconds, end_s) * FPS) + 1) / FPS
