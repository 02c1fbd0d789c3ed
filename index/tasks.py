"""A build cut into tasks, what a cluster's worker does with one, and the check of what comes back."""

import hashlib
import os
import socket
import tempfile
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any

from export.bundle import GPU_BATCH, Bundle
from export.manifest import GRAPHS, MANIFEST_NAME, Manifest
from export.trust import trust
from index.changes import Job
from index.excerpt import Excerpt, Tables, erasure_tables
from index.indexer import Indexer, Records, file_row
from index.reports import Failure, Found, Report, Step, is_last
from index.site import Site
from index.tracks import Track
from mos_model.command import Device
from mos_model.errors import MosError

PICTURES_PER_TASK, SCENES_PER_PARCEL = 16, 32
CHANGED_MEANWHILE = "it changed while a lost worker's task was repeated; the next build takes it up"

Stretches = list[tuple[str, float]]
"""Of each, the file's hash and where the stretch starts."""


@dataclass(frozen=True)
class Brief:
    """What all the tasks of a build share."""

    code: str
    meta: dict[str, Any]
    site: Site
    erasures: Tables


@dataclass(frozen=True)
class Task:
    """One recording or some pictures, with their rows."""

    jobs: list[Job]
    rows: list[dict[str, Any]]


@dataclass(frozen=True)
class Parcel:
    reports: list[Report]
    earlier: Stretches
    """Those that this attempt at a recording has sent before."""


def plan(records: Records, jobs: list[Job]) -> tuple[Brief, list[Task]]:
    groups = []
    for recording, run in groupby(jobs, lambda job: job.file.recording):
        alike, size = list(run), 1 if recording else GPU_BATCH if records.meta["crops"] else PICTURES_PER_TASK
        groups += [alike[first : first + size] for first in range(0, len(alike), size)]
    with records.reading() as db:
        brief = Brief(code_digest(), records.meta, records.site, erasure_tables(db))
        return brief, [Task(group, [dict(file_row(db, job)) for job in group]) for group in groups]


def code_digest() -> str:
    """Of the packages that decide what is found in a file."""
    root = Path(__file__).parents[1]
    sources = sorted(path for package in ("export", "index", "mos_model") for path in root.glob(f"{package}/**/*.py"))
    return hashlib.sha256("".join(path.read_text(encoding="utf-8") for path in sources).encode()).hexdigest()


def bundle_files(folder: Path) -> dict[str, bytes]:
    manifest = Manifest.read(folder)
    paths = [folder / MANIFEST_NAME, *(manifest.checked_path(folder, graph) for graph in GRAPHS)]
    return {path.name: path.read_bytes() for path in paths}


class Worker:
    """It needs a process of its own. It reads the gallery, and keeps nothing on its disk."""

    def __init__(self, brief: Brief, model: dict[str, bytes], device: Device, cores: int) -> None:
        here = f"The cluster's machine {socket.gethostname()}"
        if brief.code != code_digest():
            raise MosError(f"{here} has another version of MoS Search. Install the same one on every machine.")
        if not os.access(gallery := brief.meta["gallery"], os.R_OK | os.X_OK):
            raise MosError(f"{here} cannot read the gallery {gallery}. Mount it at that path on every machine.")
        self._records = Excerpt(brief.meta, brief.site)
        self._records.fill(brief.erasures)
        self._indexer = Indexer(self._records, _load(model, device), ThreadPoolExecutor(cores), cores)

    def parcels(self, task: Task) -> Iterator[Parcel]:
        """Pictures make one. A recording is sent as it goes, so that each stretch is committed when it ends."""
        self._records.fill({"files": task.rows})
        reports: list[Report] = []
        earlier: Stretches = []
        for report in self._indexer.reports(task.jobs):
            if isinstance(report, Found):
                report.linked.tracks = list(map(_thinned, report.linked.tracks))
            reports.append(report)
            if report.job.file.recording and (not isinstance(report, Step) or len(reports) == SCENES_PER_PARCEL):
                yield Parcel(reports, earlier)
                reports, earlier = [], earlier + _stretches(reports)
        if reports:
            yield Parcel(reports, earlier)


def unpack(parcels: Iterable[Parcel], jobs: list[Job]) -> Generator[Report, None, None]:
    """Their reports, and a last one for every job.

    When Ray repeats a task, it skips as many parcels as the lost attempt had sent. If the file has grown or aged since,
    the rest may not follow on from those, and writing it would leave a hole that no build fills.
    """
    unfinished, broken = {job.id: job for job in jobs}, set[int]()
    written: dict[int, Stretches] = defaultdict(list)
    for parcel in parcels:
        file = parcel.reports[0].job.id
        if file in broken or file not in unfinished or parcel.earlier != written[file]:
            broken.add(file)
            continue
        written[file] += _stretches(parcel.reports)
        for report in parcel.reports:
            if is_last(report):
                del unfinished[report.job.id]
            yield report
    for job in unfinished.values():
        yield Failure(job, CHANGED_MEANWHILE, passing=True)


def _stretches(reports: list[Report]) -> Stretches:
    return [(r.columns["sha256"], r.from_s) for r in reports if isinstance(r, Found) and r.job.file.recording]


def _thinned(track: Track) -> Track:
    """With only the crops that the index keeps, of one for each second."""
    return replace(track, _shots=dict(enumerate(sorted(track.shots(), key=lambda shot: shot.offset_s))))


def _load(model: dict[str, bytes], device: Device) -> Bundle:
    """The build has checked that its user trusts the model. Here that holds for this one loading."""
    with tempfile.TemporaryDirectory(prefix="mos-worker-") as scratch:
        os.environ["MOS_SEARCH_CONFIG"], folder = scratch, Path(scratch)
        for name, content in model.items():
            (folder / name).write_bytes(content)
        trust(folder)
        bundle = Bundle.open(folder, device, threads=1)
        for graph in GRAPHS:
            bundle.runner(graph)
    return bundle
