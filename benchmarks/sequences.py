"""Add, change, rename, remove, build, prune and search at random. The index must agree with two dictionaries."""

import argparse
import os
import random
import sys
from collections import Counter
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import numpy as np

from benchmarks.harness import Figures, new_site, report
from index import Filters, Index, prune_index
from mos_model.command import positive_int
from tests import toy

PEOPLE = (toy.ANN, toy.BOB, toy.CAT, toy.DAN)
CAMERAS = ("door", "hall")
NAMES = [f"{camera}/{name}" for camera in CAMERAS for name in ("a.png", "b.png", "c.png", "d.mkv")]
SIZE = (160, 96)
OPERATIONS = ("write", "write", "write", "rename", "remove", "touch", "build", "build", "prune")


@dataclass(frozen=True)
class Content:
    """No two writes give the same bytes."""

    serial: int
    people: tuple[toy.Person, ...]


class Trial:
    """One index stays open throughout, so that what it holds in memory is tested too."""

    def __init__(self, folder: Path, chance: random.Random) -> None:
        self.site, self.chance, self._ticks = new_site(folder), chance, count(1)
        self.on_disk: dict[str, Content] = {}
        self.indexed: dict[str, Content] = {}
        self.missing: set[str] = set()
        for camera in CAMERAS:
            (self.site.gallery / camera).mkdir()
        self.site.build()
        self.index = self.site.open()

    def write(self) -> None:
        """Adds a file, or changes one."""
        name, serial = self.chance.choice(NAMES), next(self._ticks)
        people = tuple(self.chance.sample(PEOPLE, self.chance.randrange(3)))
        scene = toy.scene(*((person, toy.box_at(10 + 80 * n, 5)) for n, person in enumerate(people)), size=SIZE)
        if name.endswith(".mkv"):
            toy.write_recording(self.site.gallery / name, [scene] * 3, 3, tags={"title": str(serial)})
        else:
            scene[-1, -8:] = toy.GREY + (serial >> 2 * np.arange(8) & 3)[:, None]
            toy.write_picture(self.site.gallery / name, scene)
        self.on_disk[name] = Content(serial, people)
        self._date(name)

    def rename(self) -> None:
        """To any name of its kind, even over another file."""
        if old := self._any():
            new = self.chance.choice([name for name in NAMES if name[-3:] == old[-3:] and name != old])
            (self.site.gallery / old).replace(self.site.gallery / new)
            self.on_disk[new] = self.on_disk.pop(old)

    def remove(self) -> None:
        if name := self._any():
            (self.site.gallery / name).unlink()
            del self.on_disk[name]

    def touch(self) -> None:
        if name := self._any():
            self._date(name)

    def build(self) -> None:
        self.site.build()
        self.missing = self._gone()
        self.indexed = {name: self.indexed[name] for name in self.missing} | self.on_disk

    def prune(self) -> None:
        prune_index(self.site.index, delete=True, force=True)
        for name in self._gone():
            del self.indexed[name]
            self.missing.discard(name)

    def _gone(self) -> set[str]:
        under_new_names = {content for name, content in self.on_disk.items() if name not in self.indexed}
        return {n for n, content in self.indexed.items() if n not in self.on_disk and content not in under_new_names}

    def _any(self) -> str | None:
        return self.chance.choice(sorted(self.on_disk)) if self.on_disk else None

    def _date(self, name: str) -> None:
        os.utime(self.site.gallery / name, (moment := 1.7e9 + next(self._ticks), moment))

    def expected(self) -> dict[str, object]:
        cameras = sorted({name.partition("/")[0] for name in self.indexed})
        hits = {
            (person, camera): sorted(n for n, c in self.indexed.items() if person in c.people and n.startswith(camera))
            for person in PEOPLE
            for camera in cameras
        }
        pictures = sum(name.endswith(".png") for name in self.indexed)
        return {"hits": hits, "files": len(self.indexed), "pictures": pictures, "missing": sorted(self.missing)}


def answers(index: Index) -> dict[str, object]:
    status = index.status()
    hits = {
        (person, camera): sorted(
            hit.path for hit in index.search(toy.crop(person), 100, Filters((camera,))) if hit.score > 0.9
        )
        for person in PEOPLE
        for camera in status.cameras
    }
    pictures = sum(camera.pictures for camera in index.coverage().cameras)
    return {
        "hits": hits,
        "files": status.files,
        "pictures": pictures,
        "missing": sorted(t.path for t in status.problems),
    }


def measure(folder: Path, sequences: int, length: int, seed: int) -> Figures:
    failures, done = [], Counter[str]()
    for number in range(seed, seed + sequences):
        trial = Trial(folder / str(number), random.Random(number))
        for step, operation in enumerate(trial.chance.choices(OPERATIONS, k=length)):
            getattr(trial, operation)()
            done[operation] += 1
            if (found := answers(trial.index)) != (expected := trial.expected()):
                failures.append(f"Seed {number}, step {step}, {operation}: expected {expected}, and found {found}")
                break
    return {"sequences": sequences, **done, "failures": failures}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sequences", description=__doc__)
    parser.add_argument("--sequences", type=positive_int, default=50, metavar="N", help="(50)")
    parser.add_argument("--length", type=positive_int, default=60, metavar="N", help="operations in each (60)")
    parser.add_argument("--seed", type=int, default=0, metavar="N")
    options = parser.parse_args()
    sys.exit(report(lambda folder: measure(folder, options.sequences, options.length, options.seed)))
