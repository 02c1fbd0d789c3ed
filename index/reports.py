"""What the work on a file hands to the index's one writer."""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any

from index.changes import Job
from index.linking import Linker


@dataclass(frozen=True)
class Step:
    """How far the work on one file has come."""

    job: Job
    share: float
    """Of the file, done so far."""
    scenes: int = 0
    sightings: int = 0
    appearances: int = 0
    outcome: str | None = None
    """On a file's last step: indexed, unchanged, skipped, expired or forgotten."""
    problem: str | None = None


@dataclass(frozen=True)
class Found:
    """The people of a picture, or of the stretch that starts at `from_s`, and the file's new `columns`."""

    step: Step
    """Without its appearances and its outcome, which the writing decides."""
    linked: Linker
    from_s: float
    columns: dict[str, Any]
    same: bool
    """The file starts with what it held when it was last indexed."""

    @property
    def job(self) -> Job:
        return self.step.job


@dataclass(frozen=True)
class Unchanged:
    """The file has a new date and the content that it had."""

    job: Job


@dataclass(frozen=True)
class Failure:
    job: Job
    problem: str
    passing: bool
    """The next build tries again, as after a fault of the drive."""


Report = Step | Found | Unchanged | Failure
Reporting = Callable[[list[Job]], Generator[Report, None, None]]


def is_last(report: Report) -> bool:
    """Of its file."""
    return report.columns["complete"] if isinstance(report, Found) else not isinstance(report, Step)
