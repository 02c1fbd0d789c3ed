"""Which camera a file came from, and when it starts."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import PurePosixPath
from typing import Literal

from index.media.pictures import plausible
from index.media.recordings import RECORDING_SUFFIXES

UNNAMED_CAMERA = "unnamed"

_DAY = r"(?<!\d)(?P<year>20\d\d)[-_./]?(?P<month>[01]\d)[-_./]?(?P<day>[0-3]\d)"
_TIME = (
    r"(?P<hour>[0-2]\d|\d(?=[.:]))(?P<mark>[-_.:h]?)(?P<minute>[0-5]\d)"
    r"(?:(?:(?P=mark)|m)(?P<second>[0-5]\d)(?:\.?(?P<milli>\d{3})\d{0,3})?)?(?!\d)(?:\s?(?P<half>[AP]M)(?![a-z]))?"
)
# A zone is read only in ISO 8601's form: elsewhere "-1100" is when the file ends.
DAY_AND_TIME = re.compile(
    rf"{_DAY}(?:(?P<iso>T)| at |[-_. ]*){_TIME}(?P<zone>Z(?![a-z])|(?(iso)[+-]\d\d:?\d\d(?!\d)))?"
)
DAY = re.compile(rf"{_DAY}(?!\d)")
TIME = re.compile(rf"(?<![^-_ ]){_TIME}")
YEAR_LAST = re.compile(
    r"(?:(?<!\d)(?=\d\d)|(?<![^-_ /]))([0-3]?\d)(?P<mark>[-_.])([0-3]?\d)(?P=mark)(?P<year>20\d\d)(?!\d)"
    # Two numbers may also come before a year-first date, which then has another mark: NVR_01_02_2024-10-01_10-00-01.
    r"(?!(?!(?P=mark))(?P<other>[-_.])[01]\d(?P=other)[0-3]\d[-_. T]\d\d[-_.:h]?\d\d[-_.:m]?\d\d)"
)
YEAR_LAST_UNMARKED = re.compile(r"(?<![^-_ /])([0-3]\d)()([0-3]\d)(?P<year>20\d\d)(?=(?:\d{6})?(?![^-_ ./T]))")
DATE_FOLDERS = re.compile(rf"(?:(?:20\d\d(?:[-_./][01]\d)?/)?{_DAY}|20\d\d[-_][01]\d)/")
UNIX_TIME = re.compile(r"(?<![^-_ ])(?P<seconds>1[4-9]\d{8})(?:\.?(?P<milli>\d{3})\d{0,3})?(?![^-_ .])")

DATA_SET_CAMERA = re.compile(r"-?\d+_(c\d+)(?:s\d+)?_")
CHANNEL = re.compile(r"(?<![a-z\d])(?:channel|ch|camera|cam)[-_ ]?\d{1,3}(?![a-z\d])", re.IGNORECASE)
STREAM = re.compile(r"[-_ ](?:main|sub|extra\d?)$", re.IGNORECASE)
COUNTER = re.compile(r"(?:[-_ ]\d{3,}|\d{4,}|[-_ ]part\d+| ?\(\d+\))$")
NO_CAMERA = re.compile(
    r"(?:img|image|vid|video|pxl|dsc[fn]?|mvi|mov|gopr|g[hx]|dji|photo|clip|frame|snapshot|rec|record(?:ing)?)[-_ \d]*"
    r"|(?:screen ?(?:shot|recording)|whatsapp|signal)\b.*|(?:img|vid)-\d+-wa|\d{4,}|[\W_]*|(?=.*\d)[-\da-f]{12,}",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Clock:
    """When a file starts: a POSIX time, or, if `local`, a wall-clock reading encoded as if it were UTC."""

    seconds: float
    local: bool
    source: Literal["name", "metadata", "modified"]


def camera_of(relative: str) -> str:
    """A path's first folder under the gallery and any date, else what the file's name says, else UNNAMED_CAMERA."""
    ordered = _years_first(relative)
    by_date = DATE_FOLDERS.match(ordered)
    path = PurePosixPath(ordered[by_date.end() :] if by_date else ordered)
    if len(path.parts) > 1:
        return PurePosixPath(relative).parts[-len(path.parts)]
    if match := DATA_SET_CAMERA.match(path.stem):
        return match[1]
    dated = DAY_AND_TIME.search(path.stem) or DAY.search(path.stem) or UNIX_TIME.search(path.stem)
    if by_date and not dated:
        dated = TIME.search(path.stem)
    channel = CHANNEL.search(path.stem)
    if channel and not (dated and channel.end() <= dated.start()):
        name = channel[0] if dated else path.stem[: channel.end()]
    elif dated:
        name = STREAM.sub("", path.stem[: dated.start()].strip("-_. "))
    elif _is_recording(path) and not NO_CAMERA.fullmatch(path.stem):
        name = COUNTER.sub("", path.stem)  # a recording is one view, where a loose picture is not
    else:
        name = ""
    return UNNAMED_CAMERA if NO_CAMERA.fullmatch(name) else name


def clock_of(relative: str, recorded: datetime | None, mtime: float, duration_s: float) -> Clock:
    """When a file starts: by its name and folders, else by its metadata, else by when it was last written."""
    named = _named_time(PurePosixPath(_years_first(relative)))
    moment = named or recorded
    if moment is None:
        return Clock(mtime - duration_s, False, "modified")
    seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return Clock(seconds, moment.tzinfo is None, "name" if named else "metadata")


def _years_first(relative: str) -> str:
    """With each date that ends in its year turned round. An ambiguous one still looks like a date, but names no day."""

    def turned(match: re.Match[str]) -> str:
        first, second, readings = int(match[1]), int(match[3]), set()
        for month, day in ((first, second), (second, first)):
            with suppress(ValueError):
                readings.add(date(int(match["year"]), month, day).isoformat())
        if len(readings) > 1:
            return f"{match['year']}-00-00"
        return readings.pop() if readings else match[0]

    return YEAR_LAST_UNMARKED.sub(turned, YEAR_LAST.sub(turned, relative))


def _is_recording(path: PurePosixPath) -> bool:
    return path.suffix.lower() in RECORDING_SUFFIXES


def _named_time(path: PurePosixPath) -> datetime | None:
    if match := DAY_AND_TIME.search(path.stem):
        if not (match["second"] or match["mark"] or _is_recording(path)):  # a date and a four-digit counter
            return None
        return _moment(match.groupdict() | ({"zone": "Z"} if path.stem.startswith("PXL_") else {}))  # Pixels use UTC
    if match := UNIX_TIME.search(path.stem):
        return datetime.fromtimestamp(float(f"{match['seconds']}.{match['milli'] or 0}"), UTC)
    days = list(DAY.finditer(str(path.parent)))
    time = TIME.search(path.stem)
    if not (days and time and time["second"]):
        return None
    numbered = not time["mark"] and time["hour"] == "00" and not _is_recording(path)  # as in 000123.jpg
    return None if numbered else _moment(days[-1].groupdict() | time.groupdict())


def _moment(parts: dict[str, str | None]) -> datetime | None:
    hour = int(parts["hour"] or 0)
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"] == "PM")
    day = f"{parts['year']}-{parts['month']}-{parts['day']}"
    time = f"{hour:02}:{parts['minute']}:{parts['second'] or '00'}.{parts['milli'] or 0}{parts.get('zone') or ''}"
    with suppress(ValueError):
        return plausible(datetime.fromisoformat(f"{day}T{time}"))
    return None
