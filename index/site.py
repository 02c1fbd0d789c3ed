"""The site's settings file. It corrects what the index found, when answers are given, so no edit needs a new build."""

import math
import tomllib
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Self
from zoneinfo import ZoneInfo

import numpy as np
import tzlocal

from mos_model.errors import MosError

SETTINGS_NAME = "site.toml"
TEMPLATE = """\
# Settings for this site. Remove the # before a line to use it. No change needs a new build.

# The zone that the cameras' clocks are set to, and that times are shown in. By default, this computer's.
# zone = "Europe/London"

# The age limit. Older sightings are left out of every answer at once, and erased for good at the next build or start
# of the page. See first what would go: python -m index.manage expire --days 30
# keep_days = 30

# One section for each camera to correct, under the name that was read from its folder or its files.
# [cameras."Lobby_ch3"]
# name = "Lobby, by the lifts"
# clock_offset_s = -90             # added to its clock: this one is 90 seconds fast
# ignore = [[0.8, 0.0, 1.0, 0.4]]  # regions to ignore: [left, top, right, bottom], as shares of the frame
"""
ZONE_STEP_S = 900  # clocks change only on a quarter of an hour
LARGEST_OFFSET_S = 100 * 365 * 86400


@dataclass(frozen=True, eq=False)
class CameraSettings:
    name: str
    clock_offset_s: float = 0.0
    ignore: np.ndarray = field(default_factory=lambda: np.zeros((0, 4)))  # x1, y1, x2, y2 as shares of the frame


@dataclass(frozen=True)
class Site:
    zone: tzinfo
    cameras: Mapping[str, CameraSettings] = field(default_factory=dict)
    keep_days: float | None = None

    @classmethod
    def load(cls, folder: Path) -> Self:
        """The settings in an index folder; the defaults if it has none."""
        path = folder / SETTINGS_NAME
        try:
            settings = tomllib.loads(path.read_text(encoding="utf-8-sig")) if path.exists() else {}
            _check_table(settings, "the file", ("zone", "keep_days", "cameras"))
            cameras = settings.get("cameras", {})
            _check_table(cameras, "cameras")
            corrections = {found: _camera(found, table) for found, table in cameras.items()}
            return cls(_zone(settings.get("zone")), corrections, _keep_days(settings.get("keep_days")))
        except UnicodeDecodeError:
            raise MosError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
        except OSError as error:
            raise MosError(f"{path} cannot be read: {error.strerror}.") from error
        except ValueError as error:
            raise MosError(f"Correct {path}: {error}.") from error

    def camera(self, found: str) -> CameraSettings:
        """The settings of the camera that the index knows by this name."""
        return self.cameras.get(found) or CameraSettings(found)

    def unused(self, found: Collection[str]) -> list[str]:
        """A line for each section that corrects none of these cameras. It may be meant for one that is yet to come."""
        lines = []
        for name in sorted(self.cameras.keys() - set(found)):
            hint = "".join(f" Did you mean {near!r}?" for near in get_close_matches(name, found, 1))
            lines.append(f"{SETTINGS_NAME} corrects the camera {name!r}, and the index has no such camera.{hint}")
        return lines

    def instants(self, seconds: np.ndarray, local: np.ndarray) -> np.ndarray:
        """POSIX times of `Clock` readings. In the hour that summer time repeats, a reading means the first."""
        instants = np.array(seconds, dtype=np.float64)
        local = np.asarray(local, dtype=bool)
        steps, rows = np.unique(np.floor(instants[local] / ZONE_STEP_S) * ZONE_STEP_S, return_inverse=True)
        actual = [datetime.fromtimestamp(step, UTC).replace(tzinfo=self.zone).timestamp() for step in steps.tolist()]
        instants[local] += (np.array(actual) - steps)[rows]
        return instants

    def shown(self, posix: float) -> datetime:
        return datetime.fromtimestamp(posix, self.zone)


def write_template(folder: Path) -> None:
    """Leave a commented example in an index folder that has no settings yet."""
    with suppress(FileExistsError), (folder / SETTINGS_NAME).open("x", encoding="utf-8") as file:
        file.write(TEMPLATE)


def _check_table(table: object, where: str, known: tuple[str, ...] | None = None) -> None:
    if not isinstance(table, dict):
        raise ValueError(f'{where} must be a section, such as [cameras."Lobby"]')
    if known and (unknown := [key for key in table if key not in known]):
        raise ValueError(f"{where} has the unknown setting {unknown[0]!r}; use {', '.join(known)}")


def _zone(name: object) -> tzinfo:
    try:
        return tzlocal.get_localzone() if name is None else ZoneInfo(str(name))
    except (LookupError, ValueError, OSError):
        which = "this computer's time zone" if name is None else f"the time zone {name!r}"
        raise ValueError(f'{which} is not known; give one such as zone = "Europe/London"') from None


def _keep_days(days: Any) -> float | None:
    if days is not None and not (_is_number(days) and 0 < days < math.inf):
        raise ValueError("keep_days must be a number of days above zero, such as 30; leave it out to keep everything")
    return days


def _camera(found: str, table: dict[str, Any]) -> CameraSettings:
    where = f"camera {found!r}"
    _check_table(table, where, ("name", "clock_offset_s", "ignore"))
    name, offset, regions = table.get("name", found), table.get("clock_offset_s", 0), table.get("ignore", [])
    if not (isinstance(name, str) and name.strip()):
        raise ValueError(f"the name of {where} must be text in quotes")
    if not (_is_number(offset) and abs(offset) < LARGEST_OFFSET_S):
        raise ValueError(f"clock_offset_s of {where} must be a number of seconds, such as -90")
    if not (isinstance(regions, list) and all(map(_is_region, regions))):
        raise ValueError(f"ignore of {where} must be a list of [left, top, right, bottom], each from 0 to 1")
    return CameraSettings(name, float(offset), np.array(regions, dtype=np.float64).reshape(-1, 4))


def _is_number(value: object) -> bool:
    return type(value) in (int, float)


def _is_region(region: object) -> bool:
    if not (isinstance(region, list) and len(region) == 4 and all(map(_is_number, region))):
        return False
    left, top, right, bottom = region
    return bool(0 <= left < right <= 1 and 0 <= top < bottom <= 1)
