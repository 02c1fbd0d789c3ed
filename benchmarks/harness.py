"""What the benchmarks of faults and size share. They run the toy model, and read Linux's /proc."""

import json
import multiprocessing
import os
import tempfile
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from index.store import Store
from mos_model.command import FAILED, run, say
from tests import toy

Figures = dict[str, Any]
"""`failures` is a list of lines, and the bar is met when it is empty."""

PROCESSES = multiprocessing.get_context("forkserver" if os.name == "posix" else "spawn")
PROCESSES.set_forkserver_preload(["benchmarks.harness", "export.onnx_runner", "scipy.optimize"])
BOOKKEEPING = ("id", "file", "appearance", "first_seen", "revision")


def report(measure: Callable[[Path], Figures]) -> int:
    """Measure in a scratch folder, print the figures, and give the exit code."""

    def command() -> int:
        with tempfile.TemporaryDirectory(prefix="mos-benchmark-") as scratch:
            figures = measure(Path(scratch))
        for line in figures["failures"]:
            say(line)
        print(json.dumps(figures | {"failures": len(figures["failures"])}))
        return FAILED if figures["failures"] else 0

    return run(command)


def new_site(folder: Path) -> toy.ToySite:
    (folder / "gallery").mkdir(parents=True)
    return toy.ToySite(folder / "gallery", folder / "index", toy.write_bundle(folder / "model"))


def contents(index: Path) -> dict[str, list[str]]:
    """By path, every row that the index holds of a file, without the numbers that depend on the order of the work."""
    joined = "JOIN appearances a ON a.id = t.{} JOIN files f ON f.id = a.file"
    queries = [
        "SELECT * FROM files",
        f"SELECT path, t.* FROM appearances t {joined.format('id')}",
        *(f"SELECT path, a.vector, t.* FROM {name} t {joined.format('appearance')}" for name in ("sightings", "crops")),
        f"SELECT path, a.x1, b.start_s, b.x1 FROM strangers t {joined.format('a')} JOIN appearances b ON b.id = t.b",
    ]
    rows = defaultdict(list)
    with Store(index).reading() as db:
        for row in (row for query in queries for row in db.execute(query)):
            rows[row["path"]].append(repr([v for k, v in zip(row.keys(), row, strict=True) if k not in BOOKKEEPING]))
    return {path: sorted(found) for path, found in rows.items()}


def living() -> dict[int, dict[str, str]]:
    """By process, the fields of its status."""
    found = {}
    for path in Path("/proc").glob("[0-9]*/status"):
        with suppress(OSError):  # it has just ended
            status = dict(line.partition(":\t")[::2] for line in path.read_text().splitlines())
            if "VmHWM" in status:
                found[int(path.parent.name)] = status
    return found


def children() -> dict[int, dict[str, str]]:
    return {pid: status for pid, status in living().items() if int(status["PPid"]) == os.getpid()}


def peaks_of(parent: int) -> dict[int, int]:
    """The peak bytes of a process and of each of its decoders. Libraries that they share count for each."""
    family = {pid: status for pid, status in living().items() if parent in (pid, int(status["PPid"]))}
    return {pid: int(status["VmHWM"].split()[0]) * 1024 for pid, status in family.items()}


def peak_megabytes() -> float:
    return round(sum(peaks_of(os.getpid()).values()) / 1e6, 1)
