"""Times as people type them."""

import re
from contextlib import suppress
from datetime import date, datetime, time, tzinfo

from mos_model.errors import MosError

TIME_OF_DAY = re.compile(
    r"(?:^|(?<=\d)T|,? (?:at )?)(?P<hour>\d\d?)(?=[:.]\d\d| ?[ap]\.?m)"
    r"(?:[:.](?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))?)?"
    r" ?(?:(?P<half>[ap])\.?m\.?)? ?(?P<zone>Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?$",
    re.IGNORECASE,
)
DAY_FORMATS = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %m %Y", "%m %d %Y")
EXAMPLE = "2024-10-01 14:10"
YEARS = range(1970, 3000)


def parse_time(text: str, zone: tzinfo, *, end: bool = False, day: date | None = None) -> datetime:
    """The instant that `text` names, in `zone` unless it has an offset of its own.

    With `end`, a date alone is the last moment of that day, and an hour that summer time repeats is the second.
    A time alone is on `day`.
    """
    text = " ".join(text.split())
    match = TIME_OF_DAY.search(text)
    try:
        clock = _time_of_day(match) if match else time.max if end else time.min
        if not match or match.start():
            day = _day(text[: match.start()] if match else text)
    except ValueError:
        raise MosError(f"{text!r} is not a time that can be read. Write it like {EXAMPLE}.") from None
    if day is None:
        raise MosError(f"{text!r} does not say which day. Write it like {EXAMPLE}.")
    readings = [datetime.combine(day, clock, clock.tzinfo or zone).replace(fold=fold) for fold in (0, 1)]
    return (max if end else min)(readings, key=datetime.timestamp)


def _time_of_day(match: re.Match[str]) -> time:
    hour = int(match["hour"])
    if match["half"]:
        if not 1 <= hour <= 12:
            raise ValueError(hour)
        hour = hour % 12 + 12 * (match["half"].lower() == "p")
    zone = "Z" if (match["zone"] or "").isalpha() else match["zone"] or ""
    return time.fromisoformat(f"{hour:02}:{match['minute'] or '00'}:{match['second'] or '00'}{zone}")


def _day(text: str) -> date:
    words = " ".join(re.split(r"(?:(?<=\d)(?:st|nd|rd|th))?[-/., ]+", text))
    readings = set()
    for form in DAY_FORMATS:
        with suppress(ValueError):
            readings.add(datetime.strptime(words, form).date())
    if len(readings) > 1:
        raise MosError(f"{text!r} is ambiguous. Write {' or '.join(map(str, sorted(readings)))}.")
    found = readings.pop() if readings else date.fromisoformat(text)
    if found.year not in YEARS:
        raise ValueError(found)
    return found
