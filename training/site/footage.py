"""Sampling a gallery by decoding it: single pictures, and snippets of recordings."""

import logging
import math
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from itertools import count
from pathlib import Path

import numpy as np

from export.bundle import Bundle
from index.adaptations import Erased
from index.crops import stored_crop
from index.erasures import Erasure, erased_whole
from index.gallery import GalleryFile
from index.linking import Linker
from index.media.isolated import Reading, read_dated
from index.media.pictures import MediaError
from index.origin import Clock, camera_of, clock_of
from index.repeats import Repeats
from index.sightings import SURE, CrowdError, sight
from mos_model.command import printable
from training.site.sample import FEWEST_SIGHTINGS, RUN, Finding, Sample, Seen, lots, spread

FPS, SNIPPET_S = 2.0, 12.0
EMPTY_WAIT_S = 2.0
"""After a scene with nobody in it, the model rests for this long."""
PROBLEMS_LISTED = 10

log = logging.getLogger(__name__)


class Footage:
    def __init__(
        self, gallery: Path, bundle: Bundle | None, erased: Erased, sample: Sample, is_late: Callable[[], bool]
    ) -> None:
        """Without a `bundle`, every picture is one person. `is_late` cuts a snippet short."""
        self._gallery, self._bundle, self._erased, self._sample, self._is_late = (
            gallery,
            bundle,
            erased,
            sample,
            is_late,
        )
        self._problems = 0

    def find(self, files: list[GalleryFile]) -> Finding:
        """The cameras take turns, and so do each camera's files."""
        cameras = np.array([camera_of(file.path) for file in files])
        times = np.array([clock_of(file.path, None, file.mtime_ns / 1e9, 0).seconds for file in files])
        queues = defaultdict(list)
        for row in spread(cameras, times, np.array([1 if file.recording else RUN for file in files])):
            queues[cameras[row]].append(self._visits(files[row]))
        return _in_turn(map(_in_turn, queues.values()))

    def _visits(self, file: GalleryFile) -> Finding:
        try:
            if file.recording:
                yield from self._recording(file)
            elif file.path not in self._sample.visited:
                self._picture(file)
                yield
        except (MediaError, OSError) as error:
            self._problems += 1
            if self._problems <= PROBLEMS_LISTED:
                log.info("%s", printable(f"Cannot read {file.path}: {getattr(error, 'strerror', None) or error}."))
            yield

    def _picture(self, file: GalleryFile) -> None:
        pixels, taken = read_dated(self._gallery / file.path)
        clock, erasures = clock_of(file.path, taken, file.mtime_ns / 1e9, 0), self._erased.of(file, taken, 0)
        if self._bundle:
            linked = Linker()
            if not erased_whole(erasures, 0):
                linked.add(sight(self._bundle, pixels, 0, None))
            self._add(file.path, file, clock, linked, erasures)
        elif not any(erasure.start_s <= 0 <= erasure.end_s for erasure in erasures):
            self._sample.add(file.path, {0: Seen([stored_crop(pixels)], camera_of(file.path), clock.seconds)})

    def _recording(self, file: GalleryFile) -> Finding:
        if not self._bundle:
            raise MediaError("it is a recording, and --crops takes only pictures")
        recording = Reading(self._gallery / file.path)
        list(recording.samples(FPS, 0, 0))  # for its header
        duration_s = recording.duration_s or 0
        clock = clock_of(file.path, recording.recorded, file.mtime_ns / 1e9, duration_s)
        # Where the length is unknown, any forgotten period that begins after the start may lie in the file.
        erasures = self._erased.of(file, recording.recorded, duration_s, open_ended=not duration_s)
        slots = np.argsort(lots(np.arange(math.ceil(duration_s / SNIPPET_S)))).tolist() if duration_s else count()
        for start_s in (slot * SNIPPET_S for slot in slots):
            if erased_whole(erasures, duration_s or math.inf):
                break
            if (part := f"{file.path}/{start_s}") in self._sample.visited:
                continue
            if linked := self._link(self._bundle, recording, start_s):
                self._add(part, file, clock, linked, erasures)
            elif not duration_s:
                break
            yield

    def _link(self, bundle: Bundle, recording: Reading, start_s: float) -> Linker | None:
        """None if the snippet has no frame."""
        linked, repeats, rest_until_s = None, Repeats(None), 0.0
        with closing(recording.samples(FPS, start_s, start_s + SNIPPET_S)) as samples:
            for sample in samples:
                linked = linked or Linker(1 / FPS)
                if sample.offset_s >= rest_until_s and not repeats.is_repeat(sample.pixels, sample.offset_s):
                    with suppress(CrowdError):
                        linked.add(scene := sight(bundle, sample.pixels, sample.offset_s, None, recorded=True))
                        rest_until_s = sample.offset_s + EMPTY_WAIT_S * (not len(scene.boxes))
                if self._is_late():
                    break
        return linked

    def _add(self, part: str, file: GalleryFile, clock: Clock, linked: Linker, erasures: list[Erasure]) -> None:
        seen = {}
        for number, track in enumerate(linked.tracks):
            if not any(erasure.covers(track.offsets, track.boxes) for erasure in erasures):
                shots = track.shots()
                seen[number] = Seen(
                    [shot.crop for shot in shots],
                    camera_of(file.path),
                    clock.seconds + shots[0].offset_s,
                    dated=file.recording or clock.source != "modified",
                    moving=len(track.offsets) >= FEWEST_SIGHTINGS and not track.still(),
                    sure=max(track.confidences) >= SURE,
                    box=tuple(shots[0].box.tolist()),
                )
        self._sample.add(part, seen, sorted(linked.strangers))


def _in_turn(findings: Iterable[Finding]) -> Iterator[None]:
    waiting = deque(findings)
    while waiting:
        with suppress(StopIteration):
            next(finding := waiting.popleft())
            waiting.append(finding)
            yield
