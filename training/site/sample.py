"""The part of a site that a run looks at."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.numpy import load_file

from mos_model.checkpoint import write_tensors
from mos_model.errors import MosError

MOST_CROPS = 20_000
PERIOD_S = 600
RUN = 200
"""So many pictures or appearances are taken from a camera's period, before the next period has its turn."""
GOLDEN = (5**0.5 - 1) / 2
FEWEST_SIGHTINGS = 3
"""Of a track that counts as moving."""
NO_BOX = (0.0, 0.0, 0.0, 0.0)
"""Of a picture that was given as one person."""


class Seen(NamedTuple):
    """One appearance."""

    jpegs: list[bytes]
    camera: str
    time: float = 0.0
    dated: bool = False
    """Whether `time` says more than when a picture was copied."""
    moving: bool = False
    sure: bool = True
    """Whether the proposer was."""
    box: tuple[float, ...] = NO_BOX


@dataclass(frozen=True)
class Crops:
    """The fields of `Seen`, with a row for each crop. Appearances and cameras are numbers."""

    jpegs: np.ndarray
    appearances: np.ndarray
    cameras: np.ndarray
    times: np.ndarray
    dated: np.ndarray
    moving: np.ndarray
    sure: np.ndarray
    boxes: np.ndarray
    strangers: np.ndarray
    """(m, 2): appearances that were seen apart in one scene. A selection of rows keeps them all."""

    def __len__(self) -> int:
        return len(self.jpegs)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return replace(self, **{f.name: getattr(self, f.name)[rows] for f in fields(self) if f.name != "strangers"})

    def of_appearance(self, flags: np.ndarray) -> np.ndarray:
        """For each crop, whether any of its appearance's is flagged."""
        return np.isin(self.appearances, self.appearances[flags])


@dataclass
class Sample:
    """Its appearances come in an order in which any beginning is spread over the cameras and the hours."""

    seen: list[Seen] = field(default_factory=list)
    strangers: list[tuple[int, int]] = field(default_factory=list)
    visited: set[str] = field(default_factory=set)
    """The parts of the site that were looked at, which a resumed run passes over."""
    size: int = 0
    """In crops."""

    def add(self, part: str, seen: dict[int, Seen], strangers: Iterable[tuple[int, int]] = ()) -> None:
        """`strangers` are pairs of keys. Those that are not in `seen` are passed over."""
        numbers = {key: number for number, key in enumerate(seen, len(self.seen))}
        self.strangers += [(numbers[a], numbers[b]) for a, b in strangers if a in numbers and b in numbers]
        self.seen += seen.values()
        self.size += sum(len(one.jpegs) for one in seen.values())
        self.visited.add(part)

    def camera_names(self) -> list[str]:
        return sorted({one.camera for one in self.seen})

    def crops(self) -> Crops:
        each, names, *others = zip(*self.seen, strict=True)
        owners = np.repeat(np.arange(len(each)), [len(own) for own in each])
        numbers = {name: number for number, name in enumerate(self.camera_names())}
        cameras, times, dated, moving, sure, boxes = (
            np.array(c)[owners] for c in ([*map(numbers.get, names)], *others)
        )
        jpegs = np.array([jpeg for own in each for jpeg in own], object)
        strangers = np.array(self.strangers, np.int64).reshape(-1, 2)
        return Crops(jpegs, owners, cameras, times, dated, moving, sure, boxes, strangers)

    def save(self, path: Path) -> None:
        facts = [[[len(jpeg) for jpeg in one.jpegs], *one[1:]] for one in self.seen]
        parts = {
            "facts": json.dumps([facts, self.strangers, sorted(self.visited)]).encode(),
            "jpegs": b"".join(jpeg for one in self.seen for jpeg in one.jpegs),
        }
        write_tensors(path, {name: torch.tensor(np.frombuffer(part, np.uint8)) for name, part in parts.items()}, {})

    @classmethod
    def load(cls, path: Path) -> Self:
        parts = read_arrays(path)
        facts, strangers, visited = json.loads(parts["facts"].tobytes())
        ends = np.cumsum([size for sizes, *_ in facts for size in sizes], dtype=int)
        jpegs = (part.tobytes() for part in np.split(parts["jpegs"], ends))
        seen = [Seen._make([[next(jpegs) for _ in sizes], *rest, tuple(box)]) for sizes, *rest, box in facts]
        return cls(seen, [(a, b) for a, b in strangers], set(visited), len(ends))


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    try:
        return load_file(path)
    except SafetensorError as error:
        raise MosError(f"{path} is damaged. Adapt into another --out.") from error


def lots(numbers: np.ndarray) -> np.ndarray:
    """From 0 to 1. The lowest lots of consecutive numbers lie evenly among them."""
    return numbers * GOLDEN % 1


def spread(cameras: np.ndarray, times: np.ndarray, run: np.ndarray | int = RUN) -> np.ndarray:
    """An order of rows. The cameras take turns, and visit the same periods first, so that they may meet one person."""
    periods, cameras = times // PERIOD_S, np.unique(cameras, return_inverse=True)[1]
    visits = _ranks(np.unique(np.column_stack([cameras, periods]), axis=0, return_inverse=True)[1], times) // run
    return np.lexsort((cameras, _ranks(cameras, times, lots(periods), visits)))


def _ranks(groups: np.ndarray, *keys: np.ndarray) -> np.ndarray:
    """Each row's place within its group, by the last key first."""
    order, ranks = np.lexsort((*keys, groups)), np.empty(len(groups), int)
    ranks[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return ranks


Finding = Iterator[None]
"""Adds to a sample, and yields whenever it may be stopped."""
