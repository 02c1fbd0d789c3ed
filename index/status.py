"""An index in figures."""

import time
from dataclasses import dataclass
from datetime import datetime

from index.coverage import Coverage, Trouble
from index.retention import CLOCKS, DAY_S, file_ages, overdue
from index.site import Site
from index.store import FORMAT_VERSION, Connection, get_meta


@dataclass(frozen=True)
class Status:
    gallery: str
    format: int
    fingerprint: str
    crops: bool
    fps: float
    min_height: float | None
    """As given to the build, in pixels; None is 5% of each scene's height."""
    files: int
    """Those that are indexed."""
    waiting: int
    sightings: int
    appearances: int
    """Both leave out what the detection mixture rejected."""
    rejected: int
    cameras: tuple[str, ...]
    problems: tuple[Trouble, ...]
    keep_days: float | None
    oldest: datetime | None
    oldest_days: float | None
    """Of the oldest sighting that is stored, as the age limit counts."""
    overdue: int
    """Appearances that are past the limit and in no answer, but not yet erased."""
    held: int
    """Cases."""


def read_status(db: Connection, site: Site, coverage: Coverage) -> Status:
    meta = get_meta(db)
    troubles = [trouble for camera in coverage.cameras for trouble in camera.troubles]

    firsts = f"SELECT min(start_s), {CLOCKS} FROM appearances JOIN files f ON f.id = file GROUP BY file"
    rows = db.execute(firsts).fetchall()
    oldest = min((age + row[0] for row, age in zip(rows, file_ages(rows, site), strict=True)), default=None)

    def count(rows: str) -> int:
        return db.execute(f"SELECT count(*) FROM {rows}").fetchone()[0]

    return Status(
        **{name: meta[name] for name in ("gallery", "fingerprint", "crops", "fps", "min_height")},
        format=FORMAT_VERSION,
        files=count("files WHERE complete"),
        waiting=sum(trouble.state == "waiting" for trouble in troubles),
        sightings=count("sightings JOIN appearances ON id = appearance WHERE NOT rejected"),
        appearances=count("appearances WHERE NOT rejected"),
        rejected=count("appearances WHERE rejected"),
        cameras=tuple(camera.camera for camera in coverage.cameras),
        problems=(*coverage.unlisted, *(trouble for trouble in troubles if trouble.state != "waiting")),
        keep_days=site.keep_days,
        oldest=None if oldest is None else site.shown(oldest),
        oldest_days=None if oldest is None else round(max(time.time() - oldest, 0) / DAY_S, 1),
        overdue=len(overdue(db, site)),
        held=count("cases WHERE held"),
    )
