"""Kill builds at random moments and resume each. The index must equal an unbroken build's, and no process may stay."""

import argparse
import os
import random
import shutil
import signal
import sys
import threading
import time
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

from benchmarks.harness import PROCESSES, Figures, children, contents, living, new_site, report
from index import Progress, indexer, verify_index
from index.store import DATABASE_NAME
from mos_model.command import positive_int
from tests import toy

SCENE_EVERY_S = 20
STRETCHES = 3
SIZE = (160, 96)
LONGEST_DELAY_S, OPENING_S = 0.01, 0.05
OPENING_SHARE = 0.15
"""Of the kills, those aimed at the making of the index."""
ORPHAN_PATIENCE_S = 10


def write_gallery(gallery: Path) -> None:
    """Two recordings of several stretches, one with a hole across a stretch's end, and stills, one of them broken."""
    seconds, fps = STRETCHES * indexer.STRETCH_S, Fraction(1, SCENE_EVERY_S)
    walks = [toy.Walk(toy.ANN, 0, seconds, 5, 50, 5), toy.Walk(toy.BOB, seconds / 4, seconds, 120, 90, 10)]
    frames = toy.walk_frames(walks, seconds, fps, SIZE)
    toy.write_recording(gallery / "hall/2024-10-01_09-00-00.mp4", frames, fps)
    kept = [n for n in range(len(frames)) if abs(n * SCENE_EVERY_S - indexer.STRETCH_S) > 2 * SCENE_EVERY_S]
    toy.write_recording(gallery / "yard/a.mkv", [frames[n] for n in kept], fps, times=[n * SCENE_EVERY_S for n in kept])
    for number, frame in enumerate(frames[::3]):
        toy.write_picture(gallery / f"door/2024-10-01_10-00-{number:02}.jpg", frame)
    (gallery / "door/empty.jpg").touch()


def build_until_killed(site: toy.ToySite, reports: int, delay_s: float, record: Path) -> None:
    """The kill comes `delay_s` after this many reports; with none, after the index's folder appears."""
    due, seen = threading.Event(), []

    def note(_: Progress) -> None:
        seen.append(None)
        if len(seen) == reports:
            record.write_text(" ".join(map(str, children())))
            due.set()

    def kill() -> None:
        while not (due.wait(0.001) or (not reports and site.index.exists())):
            pass
        time.sleep(delay_s)
        os.kill(os.getpid(), signal.SIGKILL)

    threading.Thread(target=kill).start()
    site.build(on_progress=note)


def _orphans(decoders: set[int]) -> set[int]:
    deadline = time.monotonic() + ORPHAN_PATIENCE_S
    while (left := decoders & living().keys()) and time.monotonic() < deadline:
        time.sleep(0.05)
    return left


def measure(folder: Path, kills: int, seed: int) -> Figures:
    unbroken, chance, reports = new_site(folder), random.Random(seed), []
    write_gallery(unbroken.gallery)
    whole = unbroken.build(on_progress=reports.append)
    expected, site, record = contents(unbroken.index), replace(unbroken, index=folder / "killed"), folder / "decoders"
    failures, scenes_left = [], []
    for number in range(kills):
        record.write_text("")
        if chance.random() < OPENING_SHARE:
            moment = 0, chance.uniform(0, OPENING_S)
        else:
            moment = chance.randrange(1, len(reports)), chance.uniform(0, LONGEST_DELAY_S)
        process = PROCESSES.Process(target=build_until_killed, args=(site, *moment, record))
        process.start()
        process.join()
        faults = ["the build was not killed"] * (process.exitcode != -signal.SIGKILL)
        faults += [f"process {pid} was left" for pid in _orphans(set(map(int, record.read_text().split())))]
        if (site.index / DATABASE_NAME).exists():
            site.open().search(toy.crop(toy.ANN))
            faults += [finding.problem for finding in verify_index(site.index)]
        scenes_left.append(site.build().scenes)
        found = contents(site.index)
        faults += [f"{path} differs" for path in expected | found if found.get(path) != expected.get(path)]
        failures += [f"Kill {number}, at {moment}: {fault}" for fault in faults]
        shutil.rmtree(site.index)
    part_way = sum(0 < left < whole.scenes for left in scenes_left)
    return {"kills": kills, "resumed_part_way": part_way, "failures": failures}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.kills", description=__doc__)
    parser.add_argument("--kills", type=positive_int, default=50, metavar="N", help="(50)")
    parser.add_argument("--seed", type=int, default=0, metavar="N")
    options = parser.parse_args()
    sys.exit(report(lambda folder: measure(folder, options.kills, options.seed)))
