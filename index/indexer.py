"""The work on each file, here or on a cluster: decoding, the model and linking. It writes nothing."""

import json
import math
import sqlite3
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor, Future
from contextlib import AbstractContextManager, closing, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Any, Protocol, TypeVar

import numpy as np

from export.bundle import CPU_BATCH, GPU_BATCH, Bundle
from export.passes import default_min_height
from index.barring import barred_columns
from index.changes import Job, sampling_of
from index.crops import stored_crop
from index.erasures import Erasure, erased_whole, expired_until, read_erasures
from index.gaps import Gap, damage, gaps_before, read_gaps
from index.linking import Linker
from index.media.isolated import Reading, Sample, read_dated
from index.media.pictures import MediaError
from index.media.recordings import TOLERANCE, slot_of
from index.repeats import Repeats
from index.reports import Failure, Found, Report, Step, Unchanged
from index.rows import origin_columns
from index.sightings import CrowdError, Sightings, sight, sight_crops
from index.site import Site
from index.store import Connection
from mos_model.files import sha256

STRETCH_S = 300
"""A recording is committed, and resumed, in stretches of this length. Tracks end with their stretch."""

Item = TypeVar("Item")
Result = TypeVar("Result")


class Records(Protocol):
    """What the work on a file needs to know of the index."""

    meta: dict[str, Any]
    site: Site

    def reading(self) -> AbstractContextManager[Connection]: ...


@dataclass
class _Picture:
    job: Job
    digest: str | None = None
    taken: datetime | None = None
    found: Sightings | None = None
    erased: bool = False
    error: MediaError | OSError | None = None


class Indexer:
    def __init__(self, records: Records, bundle: Bundle, pool: Executor, workers: int) -> None:
        self._records, self.bundle, self._pool, self._ahead = records, bundle, pool, 2 * workers
        self.meta, self.gallery = records.meta, Path(records.meta["gallery"])

    def reports(self, jobs: list[Job]) -> Generator[Report, None, None]:
        """In the order of the jobs."""
        for recording, run in groupby(jobs, lambda job: job.file.recording):
            if not recording:
                yield from self._pictures(list(run))
                continue
            for job in run:
                try:
                    yield from self._recording(job)
                except (MediaError, OSError) as error:
                    yield self._failure(job, error)

    def _in_order(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """`work` on the pool, with a bounded read-ahead."""
        pending: deque[Future[Result]] = deque()
        for item in items:
            pending.append(self._pool.submit(work, item))
            if len(pending) > self._ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

    def _pictures(self, jobs: list[Job]) -> Iterator[Report]:
        batch = 1 if not self.meta["crops"] else GPU_BATCH if self.bundle.runner("embedder").on_gpu else CPU_BATCH
        for pictures in self._in_order(self._look_at, (jobs[i : i + batch] for i in range(0, len(jobs), batch))):
            for picture in pictures:
                job, found = picture.job, picture.found
                if picture.error:
                    yield self._failure(job, picture.error)
                elif found is None and not picture.erased:
                    yield Unchanged(job)
                else:
                    linked = Linker()
                    if found:
                        linked.add(found)
                    columns = self._columns(
                        job, picture.digest, picture.taken, 0, self._min_height(found) if found else 0
                    )
                    same = picture.erased and self._row(job)["sha256"] == picture.digest
                    step = Step(job, 1, 1, len(found.boxes)) if found else Step(job, 1)
                    yield Found(step, linked, 0, columns | {"complete": True, "waiting": False}, same)

    def _look_at(self, jobs: list[Job]) -> list[_Picture]:
        """Runs on the pool. A picture whose content is already indexed comes back with nothing found."""
        pictures, crops = [_Picture(job) for job in jobs], []
        for picture in pictures:
            try:
                picture.digest = sha256(self.gallery / picture.job.file.path)
                if self._is_indexed(picture.job, self._row(picture.job), picture.digest):
                    continue
                scene, picture.taken = read_dated(self.gallery / picture.job.file.path)
                columns = self._columns(picture.job, picture.digest, picture.taken, 0, 0)
                if erased_whole(self._erasures(picture.job, columns, False), 0):
                    picture.erased = True
                elif self.meta["crops"]:
                    crops.append((picture, stored_crop(scene), (scene.shape[1], scene.shape[0])))
                else:
                    picture.found = sight(self.bundle, scene, 0, self.meta["min_height"])
            except (MediaError, OSError) as error:
                picture.error = error
        found = sight_crops(self.bundle, [crop for _, crop, _ in crops], [size for _, _, size in crops])
        for (picture, _, _), sightings in zip(crops, found, strict=True):
            picture.found = sightings
        return pictures

    def _recording(self, job: Job) -> Iterator[Report]:
        if self.meta["crops"]:
            raise MediaError("it is a recording, and an index of --crops takes only pictures")
        path, row, fps = self.gallery / job.file.path, self._row(job), self.meta["fps"]
        digest = sha256(path, job.file.size)
        if self._is_indexed(job, row, digest):
            yield Unchanged(job)
            return
        same = bool(row["sha256"]) and (row["sha256"] == digest or row["sha256"] == sha256(path, row["hashed_size"]))
        start_s = row["resume_s"] if same and row["sampling"] == sampling_of(self.meta, True) else 0
        gaps = gaps_before(read_gaps(row["gaps"]), start_s)
        min_height = (row["min_height"] or 0) if start_s else 0
        recording = Reading(path)

        def unexpired(samples: Iterator[Sample]) -> Iterator[Sample]:
            """The first brings the header, and with it the times. A file that is all erased is read no further."""
            first = list(islice(samples, 1))
            columns = self._columns(job, digest, recording.recorded, recording.duration_s or 0, 0)
            erasures = self._erasures(job, columns, same)
            if erased_whole(erasures, recording.duration_s or math.inf):
                recording.end_s = recording.duration_s or row["duration_s"]
                return
            until_s = expired_until(erasures)
            yield from (sample for sample in chain(first, samples) if sample.offset_s >= until_s)

        def gaps_until(end_s: float) -> list[Gap]:
            paused = (Gap(*span, "paused") for span in recording.pauses)
            return gaps_before([*gaps, *paused, *(Gap(*span) for span in recording.gaps)], end_s)

        def share_at(offset_s: float) -> float:
            return offset_s / max(recording.duration_s or 0, offset_s + 1)

        def stretch(linked: Linker, next_s: float | None) -> Found:
            """`next_s` starts the next stretch. The last one is done again if the file grows."""
            ended = next_s is None
            duration_s = recording.end_s if ended else recording.duration_s or 0
            columns = self._columns(job, digest, recording.recorded, duration_s, min_height) | {
                "complete": ended,
                "waiting": not ended,
                "resume_s": start_s if ended else next_s,
                "searched_s": recording.end_s if ended else next_s,
                "gaps": json.dumps(gaps_until(next_s or math.inf)),
                "estimated": recording.estimated,
            }
            step = Step(job, 1, problem=damage(gaps_until(math.inf))) if ended else Step(job, share_at(next_s or 0))
            return Found(step, linked, start_s, columns, same)

        with closing(recording.samples(fps, start_s)) as samples:
            linked = Linker(1 / fps)
            for offset_s, scene in self._scenes(unexpired(samples)):
                if (stretch_s := _stretch_of(offset_s)) > start_s:
                    yield stretch(linked, stretch_s)
                    linked, start_s = Linker(1 / fps), stretch_s
                if scene is None:
                    slot = slot_of(offset_s, fps)
                    from_s, to_s = min(slot / fps, offset_s), (slot + 1) / fps
                    gaps.append(Gap(max(from_s, start_s), min(to_s, start_s + STRETCH_S), "crowded"))
                    yield Step(job, share_at(offset_s))
                    continue
                linked.add(scene)
                min_height = max(min_height, self._min_height(scene))
                yield Step(job, share_at(offset_s), 1, len(scene.boxes))
        yield stretch(linked, None)

    def _scenes(self, samples: Iterator[Sample]) -> Iterator[tuple[float, Sightings | None]]:
        """Each sample's sightings, or None past the limit of people. A repeat has those of the scene before it."""
        min_height = self.meta["min_height"]

        def changes() -> Iterator[tuple[float, np.ndarray | None]]:
            for _, stretch in groupby(samples, lambda sample: _stretch_of(sample.offset_s)):
                repeats = Repeats(min_height)  # a new one, so that a build that resumes here decides alike
                for sample in stretch:
                    yield sample.offset_s, None if repeats.is_repeat(sample.pixels, sample.offset_s) else sample.pixels

        def look(change: tuple[float, np.ndarray | None]) -> tuple[float, bool, Sightings | None]:
            offset_s, pixels = change
            with suppress(CrowdError):
                if pixels is not None:
                    return offset_s, False, sight(self.bundle, pixels, offset_s, min_height, recorded=True)
            return offset_s, pixels is None, None

        scene = None
        for offset_s, repeated, found in self._in_order(look, changes()):
            scene = scene and replace(scene, offset_s=offset_s) if repeated else found
            yield offset_s, scene

    def _erasures(self, job: Job, columns: dict[str, Any], same: bool) -> list[Erasure]:
        """To spare the model work that the writer would drop."""
        with self._records.reading() as db:
            return read_erasures(barred_columns(db, self._records.site, job.id, columns, grown=same)["erased"])

    def _row(self, job: Job) -> sqlite3.Row:
        with self._records.reading() as db:
            return file_row(db, job)

    def _is_indexed(self, job: Job, row: sqlite3.Row, digest: str) -> bool:
        sampling = sampling_of(self.meta, job.file.recording)
        return bool(row["complete"]) and (row["sha256"], row["sampling"]) == (digest, sampling)

    def _min_height(self, scene: Sightings) -> float:
        """The smallest person looked for; zero under --crops."""
        return 0 if self.meta["crops"] else self.meta["min_height"] or default_min_height(scene.height, scene.width)

    def _columns(
        self, job: Job, digest: str | None, recorded: datetime | None, duration_s: float, min_height: float
    ) -> dict[str, Any]:
        return origin_columns(job.file, recorded, duration_s) | {
            "sha256": digest,
            "hashed_size": job.file.size,
            "sampling": sampling_of(self.meta, job.file.recording),
            "min_height": min_height or None,
            "problem": None,
        }

    def _failure(self, job: Job, error: MediaError | OSError) -> Failure:
        passing = isinstance(error, OSError) or not _reads_through(self.gallery / job.file.path)
        return Failure(job, str(getattr(error, "strerror", None) or error), passing)


def file_row(db: Connection, job: Job) -> sqlite3.Row:
    return db.execute("SELECT * FROM files WHERE id = ?", (job.id,)).fetchone()


def _stretch_of(offset_s: float) -> float:
    return (offset_s + TOLERANCE) // STRETCH_S * STRETCH_S


def _reads_through(file: Path) -> bool:
    """Tells a damaged file from a drive that failed under its decoder, which reports both alike."""
    try:
        sha256(file)
    except OSError:
        return False
    return True
