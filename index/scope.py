"""Filters as people give them, resolved against a site."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date, datetime

from index.answers import Filters
from index.site import Site
from index.times import parse_time
from mos_model.errors import MosError

NAMES_LISTED = 12


@dataclass(frozen=True)
class Scope:
    cameras: frozenset[str]
    """By the names that were found in the gallery."""
    after: float
    before: float
    """POSIX times, or infinite."""
    cutoff: float = -math.inf
    """What is older has expired, unless it is among the `held` appearances."""
    held: tuple[int, ...] = ()


def resolve(filters: Filters, site: Site, found: Collection[str], day: date | None) -> Scope:
    """A camera answers to the name found and to the name in the settings.

    A time with no date is on `day`; if it ends a period, on the day of the period's start.
    """
    cameras: set[str] = set()
    for name in [filters.cameras] if isinstance(filters.cameras, str) else filters.cameras:
        named = {camera for camera in found if site.camera(camera).name == name} or {name}.intersection(found)
        if not named:
            names = sorted({site.camera(camera).name for camera in found})
            listed = ", ".join(names[:NAMES_LISTED]) + (", …" if len(names) > NAMES_LISTED else "")
            raise MosError(f"The index has no camera {name!r}. Its cameras are: {listed or 'none yet'}.")
        cameras |= named
    after = instant(filters.after, site, day) if filters.after else -math.inf
    day = site.shown(after).date() if filters.after else day
    before = instant(filters.before, site, day, end=True) if filters.before else math.inf
    if after > before:
        raise MosError("The period ends before it starts. Swap the two times, or date both if it crosses midnight.")
    return Scope(frozenset(cameras or found), after, before)


def instant(when: datetime | str, site: Site, day: date | None, *, end: bool = False) -> float:
    if isinstance(when, str):
        when = parse_time(when, site.zone, end=end, day=day)
    return when.replace(tzinfo=when.tzinfo or site.zone).timestamp()
