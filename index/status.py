"""An index in figures."""

from dataclasses import dataclass

from index.coverage import Coverage, Trouble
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


def read_status(db: Connection, coverage: Coverage) -> Status:
    meta = get_meta(db)
    troubles = [trouble for camera in coverage.cameras for trouble in camera.troubles]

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
    )
