"""Running a build's tasks on a Ray cluster. Ray is an extra, and only this module imports it."""

import logging
import os
import pickle
import re
import socket
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from index.changes import Job
from index.indexer import Records
from index.printing import counted
from index.reports import Report, Reporting
from index.tasks import Brief, Parcel, Task, Worker, bundle_files, plan, unpack
from mos_model.command import Device
from mos_model.errors import MosError

ADDRESS = re.compile(r"auto|\[?(?P<host>[\w.-]+|(?<=\[)[\da-fA-F:]+)\]?:(?P<port>\d{1,5})")
"""For some other words Ray would start a cluster, and Ray Data does not run through a `ray://` client."""
CONNECT_S = 5
FALSE_STARTS = 3
"""Workers in a row that may die as they start."""


@dataclass(frozen=True)
class Cluster:
    """How it is divided into workers."""

    workers: int
    cores: int
    """Of each."""
    on_gpu: bool

    @classmethod
    def of(cls, machines: list[dict[str, float]], device: Device, most_cores: int) -> "Cluster":
        """From Ray's resources: a worker for each core, or for each GPU with its share of the cores."""
        sizes = [(int(machine.get("CPU", 0)), int(machine.get("GPU", 0))) for machine in machines]
        if device != "cpu" and (usable := [(cores, min(gpus, cores)) for cores, gpus in sizes if cores and gpus]):
            return cls(sum(gpus for _, gpus in usable), min(most_cores, *(c // gpus for c, gpus in usable)), True)
        if device == "cuda":
            raise MosError("The Ray cluster has no GPU. Use --device cpu or auto, or add a machine that has one.")
        if not (cores := sum(cores for cores, _ in sizes)):
            raise MosError("The Ray cluster has no cores to work on. Add a machine with `ray start --address`.")
        return cls(cores, 1, False)

    def running_on(self) -> str:
        return f"on Ray, with {counted(self.workers, 'GPU' if self.on_gpu else 'core')}"

    def spreading(self, records: Records, model: Path) -> Reporting:
        """What takes the place of `Indexer.reports`."""
        import ray

        return partial(self._reports, records, ray.put(bundle_files(model)))

    def _reports(self, records: Records, model: Any, jobs: list[Job]) -> Generator[Report, None, None]:
        brief, tasks = plan(records, jobs)
        try:
            pickle.dumps(brief.site)
        except pickle.PicklingError:
            raise MosError("This computer's time zone has no name to give the cluster. Set one in site.toml.") from None
        yield from unpack(self._parcels(brief, model, tasks), jobs)

    def _parcels(self, brief: Brief, model: Any, tasks: list[Task]) -> Iterator[Parcel]:
        """In the tasks' order, so that appearances get the numbers of a local build."""
        import ray.data
        from ray.data.exceptions import ExecutionTimeoutError
        from ray.exceptions import RayError

        try:
            pool = ray.data.ActorPoolStrategy(size=min(self.workers, len(tasks)), max_tasks_in_flight_per_actor=1)
            rows = ray.data.from_items([{"task": pickle.dumps(task)} for task in tasks], override_num_blocks=len(tasks))
            answers = rows.map_batches(
                _Actor,
                fn_constructor_args=(brief, model, "cuda" if self.on_gpu else "cpu", self.cores),
                batch_size=None,
                batch_format="pyarrow",
                compute=pool,
                num_cpus=self.cores,
                num_gpus=int(self.on_gpu),
            )
            batch: Any
            for batch in answers.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0):
                for row in batch.to_pylist():
                    if isinstance(answer := pickle.loads(row["answer"]), MosError):
                        raise answer
                    yield answer
        except (RayError, ExecutionTimeoutError) as error:
            advice = "Check its machines, and that each has MoS Search. The same command carries on."
            raise MosError(f"The Ray cluster failed ({_gist(error)}). {advice}") from error


class _Actor:
    """Ray Data's side of a `Worker`. A user's mistake comes back as a row, and so keeps its one line."""

    def __init__(self, brief: Brief, model: Any, device: Device, cores: int) -> None:
        import ray

        self._worker: Worker | MosError
        try:
            self._worker = Worker(brief, ray.get(model), device, cores)
        except MosError as error:
            self._worker = error

    def __call__(self, batch: Any) -> Iterator[dict[str, list[bytes]]]:
        try:
            if isinstance(self._worker, MosError):
                raise self._worker
            for row in batch.to_pylist():
                for parcel in self._worker.parcels(pickle.loads(row["task"])):
                    yield {"answer": [pickle.dumps(parcel)]}
        except MosError as error:
            yield {"answer": [pickle.dumps(error)]}


@contextmanager
def joined(address: str, device: Device, most_cores: int) -> Iterator[Cluster]:
    """Connect to a cluster that is running. Leaving ends this build's workers, and no others."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")  # its core warns of how Ray Data starts every worker
    try:
        import ray.data
    except ImportError:
        raise MosError("--ray needs the extra `ray`. In MoS Search's folder, run: pip install -e '.[ray]'") from None
    _check_address(address)
    if ray.is_initialized():
        raise MosError("This program has already joined a Ray cluster. Call ray.shutdown() before the build.")
    try:
        try:
            ray.init(address, logging_level=logging.CRITICAL, log_to_driver=False)
        except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
            advice = "Run `ray start` on this machine too, with the cluster's version of Ray and its token."
            raise MosError(f"Cannot join the Ray cluster at {address} ({_gist(error)}). {advice}") from error
        logging.getLogger("ray.data").setLevel(logging.CRITICAL)
        context = ray.data.DataContext.get_current()
        context.enable_progress_bars = context.print_on_execution_start = False
        context.execution_options.preserve_order = True
        context.target_max_block_size = 1  # each parcel leaves its worker at once
        context.max_consecutive_actor_init_deaths = FALSE_STARTS
        yield Cluster.of([node["Resources"] for node in ray.nodes() if node["Alive"]], device, most_cores)
    finally:
        ray.shutdown()


def _check_address(address: str) -> None:
    """Ray would try a dead address for minutes."""
    if not (parts := ADDRESS.fullmatch(address)) or int(parts["port"] or 0) > 65535:
        raise MosError(f"--ray takes the HOST:PORT that `ray start --head` prints, or auto, and not {address!r}.")
    try:
        if parts["host"]:
            socket.create_connection((parts["host"], int(parts["port"])), CONNECT_S).close()
    except (OSError, UnicodeError) as error:
        raise MosError(f"No Ray cluster answers at {address}. Start one with `ray start --head`.") from error


def _gist(error: Exception) -> str:
    """The last line of a worker's traceback, or the first of another message."""
    lines = str(error).strip().splitlines() or [type(error).__name__]
    return lines[-1 if any(line.lstrip().startswith('File "') for line in lines) else 0].strip(" .")
