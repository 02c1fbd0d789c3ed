"""How a build's time and memory grow with the gallery and with a recording, and what an unchanged gallery costs."""

import argparse
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import av

from benchmarks.harness import PROCESSES, Figures, new_site, peak_megabytes, report
from benchmarks.speed import time_process
from index import Progress
from index.store import Store, announce, update_file
from mos_model.command import positive_int
from tests import toy

TIMES, MOST_MEMORY, MOST_TIME = 10, 1.2, 11
UNCHANGED_S = 10
LOOP_S, FPS = 10, 3
FILES_PER_FOLDER = 1000


def write_pictures(gallery: Path, count: int, picture: bytes) -> None:
    for number in range(count):
        path = gallery / f"camera{number % 4}/{number // FILES_PER_FOLDER}/{number}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(picture)


def write_scenes(gallery: Path, count: int) -> None:
    picture = toy.write_picture(gallery.with_name("scene.jpg"), toy.scene(*toy.STILLS[toy.GROUP]))
    write_pictures(gallery, count, picture.read_bytes())


def write_long_recording(gallery: Path, seconds: int) -> None:
    """The packets of one short recording, over and over."""
    walks = [toy.Walk(toy.ANN, 0, 5, 10, 270, top=5), toy.Walk(toy.BOB, 3, 9, 270, 20, top=95)]
    loop = toy.write_walks(gallery.with_name("loop.mp4"), walks, LOOP_S, FPS, options={"bf": "0"})
    with av.open(str(gallery / "long.mp4"), "w") as out:
        for start_s in range(0, seconds, LOOP_S):
            with av.open(str(loop)) as source:
                if not start_s:
                    stream = out.add_stream_from_template(source.streams.video[0])
                for packet in filter(lambda packet: packet.size, source.demux()):
                    packet.pts = packet.dts = packet.pts + round(start_s / packet.time_base)
                    packet.stream = stream
                    out.mux(packet)


def _build(site: toy.ToySite) -> tuple[Progress, float]:
    return site.build(), peak_megabytes()


def growth(write: Callable[[Path, int], None], folder: Path, size: int) -> Figures:
    """Each build has a process of its own. Its time leaves out Python's start, which would flatter the ratio."""
    runs = []
    for times in (1, TIMES):
        site = new_site(folder / str(times))
        write(site.gallery, times * size)
        with ProcessPoolExecutor(1, PROCESSES) as pool:
            runs.append(pool.submit(_build, site).result())
    (small, small_mb), (large, large_mb) = runs
    memory, slower = round(large_mb / small_mb, 2), round(large.seconds / small.seconds, 2)
    failures = [f"Memory grew {memory}×"] * (memory > MOST_MEMORY) + [f"Time grew {slower}×"] * (slower > MOST_TIME)
    return {
        "scenes": [small.scenes, large.scenes],
        "seconds": [round(small.seconds, 1), round(large.seconds, 1)],
        "peak_mb": [small_mb, large_mb],
        "time_ratio": slower,
        "memory_ratio": memory,
        "failures": failures,
    }


def unchanged(folder: Path, size: int) -> Figures:
    """The second build is the whole command. Also times a search after a commit, as during a build."""
    site = new_site(folder)
    write_pictures(site.gallery, size, toy.write_picture(folder / "crop.jpg", toy.crop(toy.ANN, 20)).read_bytes())
    first = site.build(crops=True)
    store = Store(site.index)
    revision = store.meta()["revision"]
    seconds, _ = time_process("index.build", site.gallery, "--index", site.index, "--device", "cpu")
    commits = store.meta()["revision"] - revision

    index, searches_ms = site.open(), []
    for file in range(1, 7):
        started = time.perf_counter()
        index.search(toy.crop(toy.ANN))
        searches_ms.append(round(1000 * (time.perf_counter() - started)))
        with store.writing() as db:
            update_file(db, file, waiting=False)
            announce(db, rewritten=False)
    return {
        "files": first.indexed,
        "first_build_s": round(first.seconds, 1),
        "second_build_s": round(seconds, 2),
        "second_build_commits": commits,
        "first_search_ms": searches_ms[0],
        "search_after_commit_ms": max(searches_ms[1:]),
        "failures": [f"The second build took {seconds:.1f} s"] * (seconds >= UNCHANGED_S),
    }


MEASURES = {
    "gallery": (partial(growth, write_scenes), 1000),
    "recording": (partial(growth, write_long_recording), 600),
    "unchanged": (unchanged, 100_000),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scale", description=__doc__)
    parser.add_argument("what", choices=MEASURES)
    sizes = "pictures in the smaller gallery (1000), seconds of the shorter recording (600), or files (100000)"
    parser.add_argument("--size", type=positive_int, metavar="N", help=sizes)
    options = parser.parse_args()
    measure, usual = MEASURES[options.what]
    sys.exit(report(lambda folder: measure(folder, options.size or usual)))
