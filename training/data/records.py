"""What every reader returns."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from index.media.pictures import PICTURE_SUFFIXES, MediaError, read_picture
from mos_model.boxes import no_boxes
from mos_model.errors import MosError

UNKNOWN = -1
"""The identity of a person who has none, and of a distractor: never a match."""


def load(source: Path | bytes) -> np.ndarray:
    try:
        return read_picture(source)
    except MediaError as error:
        raise MosError(f"Cannot read {source!s:.300}: {error}. Repair or remove it.") from error


def pictures_in(folder: Path, pattern: str = "*") -> list[Path]:
    return sorted(p for p in folder.glob(pattern) if p.suffix.lower() in PICTURE_SUFFIXES and p.name[0] != ".")


def numbers_in(path: Path, separator: str | None, columns: int) -> Iterator[list[float]]:
    """The rows of a label file, each of at least `columns` finite numbers."""
    for number, line in enumerate(path.read_text("utf-8-sig", "replace").splitlines(), 1):
        if not line.strip(" \t,"):
            continue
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
    source: Path | bytes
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


@dataclass(frozen=True)
class DataSet:
    """Identities and cameras are numbered within one data set."""

    path: Path
    train: list[Crop] = field(default_factory=list)
    query: list[Crop] = field(default_factory=list)
    gallery: list[Crop] = field(default_factory=list)
    scenes: list[Scene] = field(default_factory=list)
