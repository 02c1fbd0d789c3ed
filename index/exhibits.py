"""What a hand-over holds of each confirmed hit, and the same as a table."""

import io
from dataclasses import dataclass
from datetime import datetime

from index.answers import Hit
from index.printing import clock
from index.tables import ENCODING, write_table


@dataclass(frozen=True)
class Exhibit:
    """`still` and `clip` are names in the zip."""

    number: int
    hit: Hit
    sha256: str
    hashed_size: int
    """The hash is of this many bytes of its file: all that there were when it was indexed."""
    crop: bytes
    jpeg: bytes
    still: str
    clip: str | None
    clip_start_s: float | None
    """The offset of the clip's first frame in the recording."""
    note: str
    """Why something is lacking, if it is."""


def zone_of(time: datetime) -> str:
    offset = f"{time:%z}"
    return f"UTC{offset[:3]}:{offset[3:5]}"


def table(exhibits: list[Exhibit]) -> bytes:
    rows, text = [_row(exhibit) for exhibit in exhibits], io.StringIO()
    write_table(text, list(rows[0]), rows)
    return text.getvalue().encode(ENCODING)


def _row(exhibit: Exhibit) -> dict[str, object]:
    hit = exhibit.hit
    return {
        "number": exhibit.number,
        "camera": hit.camera,
        "time": clock(hit.time),
        "start": clock(hit.start),
        "end": clock(hit.end),
        "zone": zone_of(hit.time),
        "time_source": hit.time_source,
        "time_estimated": hit.time_estimated,
        "score": round(hit.score, 3),
        "appearance": hit.appearance,
        "path": hit.path,
        "offset_s": None if hit.offset_s is None else round(hit.offset_s, 3),
        **dict(zip(("x1", "y1", "x2", "y2"), map(round, hit.box), strict=True)),
        "still": exhibit.still,
        "clip": exhibit.clip,
        "sha256": exhibit.sha256,
        "note": exhibit.note,
    }
