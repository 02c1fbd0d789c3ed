"""What an index is asked, and what it answers."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

Box = tuple[float, float, float, float]
"""x1, y1, x2, y2, in the upright original's pixels."""

Strength = Literal["strong", "possible", "weak"]
Verdict = Literal["confirmed", "rejected"]


@dataclass(frozen=True)
class Filters:
    """They apply before ranking. A time is a datetime, or text as people type it; without a zone, it is the site's."""

    cameras: tuple[str, ...] = ()
    after: datetime | str | None = None
    before: datetime | str | None = None


@dataclass(frozen=True)
class Query:
    """One person: crops of them, as `Index.crop_of` gives, and appearances that were marked."""

    crops: tuple[bytes, ...] = ()
    confirmed: tuple[int, ...] = ()
    rejected: tuple[int, ...] = ()


@dataclass(frozen=True)
class Appearance:
    """`box`, `time` and `offset_s` are of its best scene. Times are the site's; a picture has no offsets."""

    appearance: int
    path: str
    box: Box
    width: int
    height: int
    camera: str
    time: datetime
    start: datetime
    end: datetime
    time_source: Literal["name", "metadata", "modified"]
    """Where the file's time came from. The date on which it was modified is only a guess."""
    time_estimated: bool
    """The recording has no sound timestamps, so offsets are counted from its frames."""
    offset_s: float | None
    start_s: float | None
    end_s: float | None
    still: bool


@dataclass(frozen=True)
class Hit(Appearance):
    rank: int
    score: float
    """The cosine between its vector and the query's, both without what the cameras add."""
    chance: float
    """That some stranger among the appearances searched would score this high."""
    strength: Strength
    confirmed: bool


@dataclass(frozen=True)
class Card:
    """A hit, with the hits that show the same unmoving thing in the same place."""

    hit: Hit
    repeats: tuple[Hit, ...]


@dataclass(frozen=True)
class Sighting:
    path: str
    box: Box
    confidence: float
    camera: str
    time: datetime
    offset_s: float | None
    appearance: int
    rejected: bool
    """The detection mixture takes its appearance for something other than a person."""
