"""A build: bring an index up to date with its gallery, once or for as long as it is watched."""

import threading
import time
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

from index.changes import Job, note_changes
from index.cluster import joined
from index.expiry import SWEEP_EVERY_S, sweep
from index.gallery import scan
from index.indexer import Indexer
from index.media.processes import CORES
from index.opening import MinHeight, model_folder, open_for_build
from index.packing import pack
from index.reports import Report, Reporting, Step
from index.site import Site
from index.store import DEFAULT_INDEX
from index.writer import Writer
from mos_model.command import Device
from mos_model.errors import MosError

MOST_WORKERS = 16
BYTES_PER_SCENE = 150_000
"""In a typical recording. It weighs recordings against pictures in the time left."""
POLL_S, POLL_SHARE = 1.5, 0.1
"""A watched gallery is listed this often, unless that would take more than this share of the time."""
GROWING_S = 120
"""A watched file is taken once it has stopped changing, or after it has kept changing for this long."""
MOST_INTERRUPTIONS = 8
PACK_EVERY = 4096
"""Appearances."""
ROUNDING = 1e-3
"""Of a scene: the error that sums of work may gather."""
WHOLE_GALLERY = "."
"""Its path among the problems."""
GALLERY_GONE = "it is gone or empty, as when its drive is not connected; watching goes on when it is back"


@dataclass
class Progress:
    """How a build stands, and at its end, its summary."""

    running_on: str = ""
    work: float = 0
    work_done: float = 0
    """Both in estimated scenes."""
    waiting: int = 0
    indexed: int = 0
    unchanged: int = 0
    renamed: int = 0
    missing: int = 0
    expired: int = 0
    forgotten: int = 0
    """Both are still in the gallery, and are left out as a whole."""
    unknown: int = 0
    """All eight count files. One that is held back while it changes is waiting."""
    scenes: int = 0
    sightings: int = 0
    appearances: int = 0
    problems: dict[str, str] = field(default_factory=dict)
    """By path, why a file or a part of it is not indexed."""
    seconds: float = 0

    @property
    def busy(self) -> bool:
        """False also while the only files that wait are held back."""
        return self.waiting > 0 and self.work - self.work_done > ROUNDING


def build_index(
    gallery: str | Path,
    index: str | Path = DEFAULT_INDEX,
    *,
    model: str | Path | None = None,
    fps: float | None = None,
    min_height: MinHeight = None,
    crops: bool = False,
    device: Device = "auto",
    ray: str | None = None,
    on_progress: Callable[[Progress], None] = lambda _: None,
    watch_until: threading.Event | None = None,
) -> Progress:
    """Index what is new or changed in a gallery, the newest first. `ray` is the address of a cluster to do the work.

    `on_progress` is first called as soon as the index can be opened, and then after every scene. With `watch_until`,
    the gallery is followed until that event is set.
    """
    started, named = time.monotonic(), Path(model) if model else None
    workers = min(CORES, MOST_WORKERS)  # a scene for each core is faster than all cores on each scene
    with ExitStack() as stack:
        cluster = None if ray is None else stack.enter_context(joined(ray, device, MOST_WORKERS))
        options = named, fps, min_height, crops, "cpu" if cluster else device, CORES // workers
        store, bundle = stack.enter_context(open_for_build(Path(gallery), Path(index), *options))
        writer = Writer(store)
        if cluster:
            reports = cluster.spreading(writer, model_folder(store, named))
            build = _Build(writer, reports, Progress(cluster.running_on()), most_runs=1)  # one takes all its workers
        else:
            pool = ThreadPoolExecutor(workers)
            stack.callback(pool.shutdown, cancel_futures=True)
            build = _Build(writer, Indexer(writer, bundle, pool, workers).reports, Progress(bundle.running_on()))
        stack.callback(build.close)
        for _ in build.run(watch_until):
            build.progress.seconds = time.monotonic() - started
            on_progress(build.progress)
    return build.progress


class _Build:
    def __init__(
        self, writer: Writer, reports: Reporting, progress: Progress, most_runs: int = MOST_INTERRUPTIONS
    ) -> None:
        self.writer, self._reports, self.progress, self._most_runs = writer, reports, progress, most_runs
        self._runs: list[Generator[Report, None, None]] = []
        """A stack: fresh footage interrupts the work on older footage."""
        self._shares: dict[int, float] = {}
        """By file, how much is done of each that is on the stack."""
        self._changing: dict[int, tuple[Job, float]] = {}
        self._failed: dict[Job, float] = {}
        self._watching, self._next_sweep, self._next_packing = False, 0.0, PACK_EVERY

    def run(self, watch_until: threading.Event | None) -> Iterator[None]:
        """Yields whenever the progress has moved."""
        self._watching = watch_until is not None
        next_poll = self._poll(first=True)
        yield
        while not watch_until.is_set() if watch_until else self._runs:
            if watch_until and time.monotonic() >= next_poll and len(self._runs) < self._most_runs:
                next_poll = self._poll(first=False)
            elif self._runs:
                if report := next(self._runs[-1], None):
                    self._count(self.writer.enter(report))
                else:
                    self._runs.pop()
                if not report or self.progress.appearances >= self._next_packing:
                    pack(self.writer.store)
                    self._next_packing = self.progress.appearances + PACK_EVERY
            elif watch_until:
                watch_until.wait(next_poll - time.monotonic())
            yield

    def close(self) -> None:
        """Let go of the decoders of recordings that were begun."""
        for run in self._runs:
            run.close()

    def _poll(self, *, first: bool) -> float:
        """Queue what waits, and return when to look again."""
        started, store, progress = time.monotonic(), self.writer.store, self.progress
        with suppress(MosError):  # a half-made edit does not end the watch: answers report it
            self.writer.site = Site.load(store.folder)
        if started >= self._next_sweep:
            sweep(store, self.writer.site)
            started, self._next_sweep = time.monotonic(), started + SWEEP_EVERY_S
        try:
            listing = scan(self.writer.gallery, store.folder)
        except MosError:
            if first:
                raise
            progress.problems[WHOLE_GALLERY] = GALLERY_GONE
            return started + POLL_S
        changes = note_changes(store, self.writer.gallery, listing, self._shares)
        progress.renamed += changes.renamed
        progress.missing, progress.unknown = changes.missing, listing.unknown
        present = {file.path for file in listing.files}
        standing = {path: cause for path, cause in progress.problems.items() if path in present}
        progress.problems = standing | changes.problems | dict(listing.problems)
        if self._watching and changes.missing and not listing.files:  # a mount point without its drive
            progress.problems[WHOLE_GALLERY] = GALLERY_GONE
        if first:
            progress.unchanged = changes.unchanged
            progress.expired, progress.forgotten = changes.erased["expired"], changes.erased["forgotten"]
        self._changing = {job.id: self._changing[job.id] for job in changes.jobs if job.id in self._changing}
        jobs = [job for job in changes.jobs if first or self._is_ready(job)]
        if jobs:
            self._runs.append(self._reports(jobs))
            self._shares |= {job.id: 0 for job in jobs}
            progress.work += sum(map(_work, jobs))
        self._count_waiting()
        return time.monotonic() + max(POLL_S, (time.monotonic() - started) / POLL_SHARE)

    def _is_ready(self, job: Job) -> bool:
        now = time.monotonic()
        if now - self._failed.get(job, -GROWING_S) < GROWING_S:
            return False
        earlier, since = self._changing.pop(job.id, (None, now))
        if earlier == job or now - since > GROWING_S:
            return True
        self._changing[job.id] = job, since
        return False

    def _count_waiting(self) -> None:
        self.progress.waiting = len(self._shares) + len(self._changing)

    def _count(self, step: Step) -> None:
        progress, job = self.progress, step.job
        progress.work_done += (step.share - self._shares[job.id]) * _work(job)
        self._shares[job.id] = step.share
        progress.scenes += step.scenes
        progress.sightings += step.sightings
        progress.appearances += step.appearances
        if step.outcome:
            del self._shares[job.id]
            self._count_waiting()
            progress.indexed += step.outcome == "indexed"
            progress.unchanged += step.outcome == "unchanged"
            progress.expired += step.outcome == "expired"
            progress.forgotten += step.outcome == "forgotten"
            progress.problems.pop(job.file.path, None)
        if step.problem:
            progress.problems[job.file.path] = step.problem
            self._failed[job] = time.monotonic()


def _work(job: Job) -> float:
    return max(job.file.size / BYTES_PER_SCENE, 1) if job.file.recording else 1
