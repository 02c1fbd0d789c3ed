"""What every reader returns."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from index.media.pictures import PICTURE_SUFFIXES, MediaError, read_picture
from mos_model.boxes import cut, no_boxes
from mos_model.errors import MosError

UNKNOWN = -1
"""The identity of a person who has none, and of a distractor: never a match. Also a camera that is not known."""


class Cutout(NamedTuple):
    """A box of a scene, which is cut when it is loaded."""

    scene: Path | bytes
    box: tuple[float, ...]


Source = Path | bytes | Cutout


def load(source: Source) -> np.ndarray:
    if isinstance(source, Cutout):
        return cut(load(source.scene), np.array(source.box)).copy()  # a view would keep the whole scene in memory
    try:
        return read_picture(source)
    except MediaError as error:
        raise MosError(f"Cannot read {source!s:.300}: {error}. Repair or remove it.") from error


def pictures_in(folder: Path, pattern: str = "*") -> list[Path]:
    return sorted(p for p in folder.glob(pattern) if p.suffix.lower() in PICTURE_SUFFIXES and p.name[0] != ".")


def named_pictures(folder: Path, name: str, example: str) -> list[tuple[Path, list[int]]]:
    """Each picture, with the numbers that the pattern `name` finds in its stem. Empty if it fits none of them."""
    matches = {path: re.fullmatch(name, path.stem) for path in pictures_in(folder)}
    named = [(path, [int(number) for number in match.groups()]) for path, match in matches.items() if match]
    if named and (stray := next((path for path, match in matches.items() if not match), None)):
        raise MosError(f"{stray} is not named like {example}, as the crops beside it are. Rename or remove it.")
    return named


def lines_in(path: Path) -> list[tuple[int, str]]:
    """The lines of a label file that hold something, numbered from 1."""
    lines = path.read_text("utf-8-sig", "replace").splitlines()
    return [(number, line) for number, line in enumerate(lines, 1) if line.strip(" \t,")]


def numbers_in(path: Path, separator: str | None, columns: int) -> Iterator[list[float]]:
    """The rows of a label file, each of at least `columns` finite numbers."""
    for number, line in lines_in(path):
        try:
            row = [float(cell) for cell in line.rstrip(" \t,").split(separator)]
        except ValueError:
            row = []
        if len(row) < columns or not np.isfinite(row).all():
            apart = "commas" if separator else "spaces"
            raise MosError(f"{path}, line {number}: expected {columns} numbers between {apart}, not {line[:60]!r}.")
        yield row


@dataclass(frozen=True)
class Crop:
    source: Source
    person: int
    camera: int


@dataclass(frozen=True)
class Scene:
    source: Path | bytes
    boxes: np.ndarray
    """Of the people, in pixels."""
    people: np.ndarray
    """The identity in each box."""
    ignored: np.ndarray = field(default_factory=no_boxes)
    """Regions that count as neither person nor background."""
    objects: np.ndarray = field(default_factory=no_boxes)
    """Labelled things that are not people."""
    time: float | None = None
    """Seconds into its sequence, if it belongs to one."""
    camera: int = UNKNOWN


@dataclass(frozen=True)
class Search:
    """Where one query looks, and what it should find. Scenes are named by their place among the test's."""

    gallery: np.ndarray
    targets: list[tuple[int, np.ndarray]]
    """Each scene that holds the person, with their (n, 4) boxes. As in SeqNet, one that is repeated is ranked once,
    against its first boxes, and is present each time."""


@dataclass(frozen=True)
class SceneProtocol:
    name: str
    searches: Callable[[], Iterable[Search]]
    """One for each query, made as they are needed."""
    gallery_size: int | None = None


@dataclass(frozen=True)
class SceneTest:
    scenes: list[Scene]
    queries: list[Crop]
    """Cut from those scenes."""
    protocols: list[SceneProtocol]
    """The standard one first."""


@dataclass(frozen=True)
class Split:
    query: list[Crop]
    gallery: list[Crop]


@dataclass(frozen=True)
class Protocol:
    """A way to score a set of crops: the mean over its splits."""

    name: str
    splits: list[Split]
    infrared: bool = False
    """Scored by the rules of SYSU-MM01, and not by those of Market-1501."""


@dataclass(frozen=True)
class DataSet:
    """Identities and cameras are numbered within one data set."""

    path: Path
    train: list[Crop] = field(default_factory=list)
    query: list[Crop] = field(default_factory=list)
    gallery: list[Crop] = field(default_factory=list)
    scenes: list[Scene] = field(default_factory=list)
    protocols: list[Protocol] = field(default_factory=list)
    """Their splits are drawn from `query` and `gallery`. With none, all of the one searches all of the other."""
    test: SceneTest | None = None
    """Scenes that are held out from training. Without them, `scenes` both train and are scored."""

    @property
    def test_only(self) -> bool:
        return bool(self.query or self.gallery or self.test) and not (self.train or self.scenes)
