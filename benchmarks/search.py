"""A search's time, memory and recall in a very large index, made of real vectors that are perturbed to that number."""

import argparse
import os
import sys
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
from tqdm import tqdm

from benchmarks.harness import Figures, peak_megabytes, report
from benchmarks.speed import time_process
from index import Filters, Index, Query, segments
from index.crops import embed_stored
from index.models import BUNDLE_NAME, copy_bundle, own_copy
from index.packing import pack
from index.records import stored_vectors
from index.shortlist import ranked
from index.store import VECTOR_TYPE, Store, add_file, announce
from mos_model.command import positive_float, positive_int

CAMERAS, PER_FILE, FILE_S, TOP, RUNS = 20, 200, 3600, 20, 3
START = datetime(2024, 10, 1, tzinfo=UTC)
LEAST_RECALL, MOST_MEGABYTES, START_UP_S = 0.98, 4000, 1.5


def write_index(real: Index, folder: Path, seeds: np.ndarray, size: int, noise: float) -> None:
    """Each row is a real vector plus noise of this length, with the real vectors' covariance. It has no crops."""
    meta, rng = Store(real.folder).meta(), np.random.default_rng(0)
    folder.mkdir(parents=True, exist_ok=True)
    copy_bundle(own_copy(real.folder, meta), folder / BUNDLE_NAME)
    store = Store.create(folder, **{key: meta[key] for key in ("gallery", "fingerprint", "crops", "fps", "min_height")})
    _, spreads, axes = np.linalg.svd(seeds - seeds.mean(0), full_matrices=False)
    mixing = noise * spreads[:, None] * axes / np.linalg.norm(spreads)
    hour = dict.fromkeys(("duration_s", "searched_s"), FILE_S) | {"recording": 1, "complete": 1, "waiting": 0}
    unknown = dict.fromkeys(("size", "mtime_ns", "clock_local"), 0) | {"sha256": "0", "clock_source": "name"}
    with store.writing() as db:
        for number, first in enumerate(tqdm(range(0, size, PER_FILE), unit="file", mininterval=10)):
            count, clock = min(PER_FILE, size - first), START.timestamp() + number // CAMERAS * FILE_S
            where = {"path": f"{number}.mp4", "camera": f"camera{number % CAMERAS}", "clock": clock}
            file = add_file(db, **hour, **unknown, **where, first_seen=time.time())
            rows = rng.choice(seeds, count) + rng.standard_normal((count, len(mixing)), np.float32) @ mixing
            rows = (rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype(VECTOR_TYPE)
            db.executemany(
                "INSERT INTO appearances VALUES (NULL, ?1, ?2, ?2 + 5, ?2, 64, 64, 0, 0, 8, 16, 0, 0, 1, 1, 0, 0, ?3)",
                [(file, n * FILE_S / PER_FILE, row.tobytes()) for n, row in enumerate(rows)],
            )
        announce(db, rewritten=False)
    pack(store)
    store.empty_log()


def exact_hits(index: Index, queries: np.ndarray, filters: dict[str, Filters]) -> dict[str, list[set[int]]]:
    """For each filter and query, by scoring every row."""
    with index._view.current() as view:
        db, catalogue = view.db, view.catalogue
        masks = {name: catalogue.allowed(view.scope(each)) for name, each in filters.items()}
        best = {name: [(np.zeros(0, int), np.zeros(0))] * len(queries) for name in filters}
        for number, part in enumerate(catalogue.parts):
            for rows in np.array_split(np.arange(len(part.ids)), len(part.ids) // segments.IDS + 1):
                ids = part.ids[rows]
                scores = catalogue.standard.aimed(catalogue.standard(queries)) @ catalogue.vectors(db, ids).T
                for name, kept in best.items():
                    for n, row in enumerate(scores[:, mask := masks[name][number][rows]]):
                        near = row >= (kept[n][1][-1] if len(kept[n][1]) == TOP else -1)
                        kept[n] = ranked(np.append(kept[n][0], ids[mask][near]), np.append(kept[n][1], row[near]), TOP)
    return {name: [set(ids.tolist()) for ids, _ in kept] for name, kept in best.items()}


def measure(options: argparse.Namespace, scratch: Path) -> Figures:
    real, folder = Index(options.index, device="cpu"), options.work or scratch / "index"
    with Store(real.folder).reading() as db:
        ids = np.array([row[0] for row in db.execute("SELECT id FROM appearances WHERE NOT rejected ORDER BY id")])
        asked, others = np.split(np.random.default_rng(0).permutation(ids), [options.queries])
        seeds = stored_vectors(db, others, real.bundle.manifest.dimensions)
    if not folder.exists():
        write_index(real, folder, seeds, options.size, options.noise)
    crops, hours = [real.crops(number)[0] for number in asked.tolist()], options.size / PER_FILE / CAMERAS
    filters = {
        "all": Filters(),
        "half_the_cameras": Filters(tuple(f"camera{n}" for n in range(0, CAMERAS, 2))),
        "one_camera_a_tenth_of_the_time": Filters(("camera0",), START, START + timedelta(hours=hours / 10)),
    }
    index, queries = Index(folder, device="cpu"), [Query((crop,)) for crop in crops]
    for query in queries:  # embeds it, which is not a part of the search
        index.search(query, 1, Filters(before=START))
    found, times = {name: [] for name in filters}, {name: [] for name in filters}
    for name, each in filters.items():
        for query in queries:
            started = time.perf_counter(), time.process_time()
            found[name].append({hit.appearance for hit in index.search(query, TOP, each)})
            times[name].append(np.subtract((time.perf_counter(), time.process_time()), started))
    figures: Figures = {"appearances": options.size, "real_vectors": len(seeds), "peak_mb": peak_megabytes()}
    failures = [f"It took {figures['peak_mb']} MB"] * (figures["peak_mb"] >= MOST_MEGABYTES)
    for name, exact in exact_hits(index, embed_stored(index.bundle, crops)[0], filters).items():
        ms, cpu_ms = (1000 * np.median(times[name], axis=0)).round(1).tolist()
        recall = round(float(np.mean([len(a & b) / len(b) for a, b in zip(found[name], exact, strict=True)])), 3)
        figures[name] = {"median_ms": ms, "median_cpu_ms": cpu_ms, "recall": recall}
        failures += [f"{name}: {ms} ms"] * (ms > (20 if options.size <= 1_000_000 else 50))
        failures += [f"{name}: a recall of {recall}"] * (recall < LEAST_RECALL)
    (picture := scratch / "query.jpg").write_bytes(crops[0])
    command = "index.search", picture, "--whole", "--index", folder, "--device", "cpu"
    before = sum(os.times()[2:4])
    seconds = round(float(np.median([time_process(*command)[0] for _ in range(RUNS)])), 2)
    figures["command_cpu_s"] = round((sum(os.times()[2:4]) - before) / RUNS, 2)
    failures += [f"The command took {seconds} s"] * (seconds >= START_UP_S and options.size <= 1_000_000)
    return figures | {"command_s": seconds, "failures": failures}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.search", description=__doc__)
    parser.add_argument("index", type=Path, help="a real index, which lends its model, its vectors and the queries")
    parser.add_argument("--size", type=positive_int, default=1_000_000, metavar="N", help="appearances (1000000)")
    parser.add_argument("--noise", type=positive_float, default=0.75, metavar="N", help="its length (0.75)")
    parser.add_argument("--queries", type=positive_int, default=50, metavar="N", help="kept out of the index (50)")
    parser.add_argument("--work", type=Path, metavar="DIR", help="keeps the large index between runs")
    options = parser.parse_args()
    sys.exit(report(lambda scratch: measure(options, scratch)))
