"""Answers as lines of text or of JSON, for the commands."""

import json
import sys
from dataclasses import is_dataclass
from datetime import datetime
from pathlib import Path

from index.answers import Appearance, Hit
from index.coverage import CameraCoverage, Coverage
from mos_model.command import printable


def print_json(answer: object, **more: object) -> None:
    print(json.dumps(more | (answer if isinstance(answer, dict) else vars(answer)), default=_plain))


def _plain(value: object) -> object:
    if isinstance(value, datetime):
        return value.isoformat(timespec="milliseconds" if value.microsecond else "seconds")
    if is_dataclass(value):
        return vars(value)
    raise TypeError(f"{type(value)} has no JSON form")


def print_text(line: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    print(printable(line).encode(encoding, "backslashreplace").decode(encoding))


def print_written(path: Path, *, as_json: bool) -> None:
    if as_json:
        print_json({"path": str(path)})
    else:
        print_text(f"Wrote {path}")


def counted(number: int, noun: str) -> str:
    """For a noun whose plural adds an s."""
    return f"{number} {noun}{'' if number == 1 else 's'}"


def lost_line(lost: int) -> str:
    """For `Case.lost`; empty for none."""
    if not lost:
        return ""
    return (
        f"{counted(lost, 'confirmed hit')} {'is' if lost == 1 else 'are'} no longer indexed: the footage was "
        "overwritten, or indexed again with other options. The route and the last sighting may be incomplete."
    )


def clock(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M:%S}"


def doubt(found: Appearance) -> str:
    """What to put after its time."""
    return " (a guess)" if found.time_source == "modified" else " (estimated)" if found.time_estimated else ""


def appearance_line(found: Appearance) -> str:
    where = found.path if found.offset_s is None else f"{found.path} at {found.offset_s:.1f} s"
    box = ",".join(f"{edge:.0f}" for edge in found.box)
    time = clock(found.time) + doubt(found)
    line = f"{found.camera}  {time}  {where}  box {box}  appearance {found.appearance}"
    if isinstance(found, Hit):
        return f"{found.rank:>3}  {found.score:5.2f} {'confirmed' if found.confirmed else found.strength:<9} {line}"
    return line


def _footage(minutes: float, pictures: int) -> str:
    length = f"{minutes:.1f} min" if minutes >= 1 else f"{60 * minutes:.0f} s"
    parts = [f"{length} of recordings"] * (minutes > 0) + [counted(pictures, "picture")] * (pictures > 0)
    return " and ".join(parts) or "nothing"


def _erased(expired: int, forgotten: int) -> str:
    kinds = {"expired": expired, "forgotten": forgotten}
    return " and ".join(f"{counted(count, 'file')} {kind}" for kind, count in kinds.items() if count)


def coverage_line(coverage: Coverage) -> str:
    """All the cameras in one line."""
    cameras = coverage.cameras
    minutes, pictures = sum(camera.minutes for camera in cameras), sum(camera.pictures for camera in cameras)
    line = f"Searched {_footage(minutes, pictures)} from {counted(len(cameras), 'camera')}."
    troubles = [*coverage.unlisted, *(trouble for camera in cameras for trouble in camera.troubles)]
    states = [trouble.state for trouble in troubles]
    if erased := _erased(sum(camera.expired for camera in cameras), sum(camera.forgotten for camera in cameras)):
        line += f" In whole or in part, {erased}."
    if states:
        counts = ", ".join(f"{states.count(state)} {state}" for state in dict.fromkeys(states))
        line += f" Files: {counts}; `python -m index.manage coverage` lists them."
    return line


def camera_lines(camera: CameraCoverage) -> list[str]:
    if camera.first and camera.last:
        line = f"{_footage(camera.minutes, camera.pictures)}, {clock(camera.first)} to {clock(camera.last)}"
    else:
        line = "nothing searched"
    line += f", people of {camera.min_height:.0f} px and more" if camera.min_height else ""
    line += "; times guessed from file dates" if camera.times_guessed else ""
    line += f"; {counted(camera.ignored_regions, 'region')} ignored" if camera.ignored_regions else ""
    line += f"; in whole or in part, {erased}" if (erased := _erased(camera.expired, camera.forgotten)) else ""
    return [
        f"{camera.camera}: {line}",
        *(f"  no recording searched from {clock(start)} to {clock(end)}" for start, end in camera.unsearched),
        *(f"  {trouble.state}: {trouble.path}: {trouble.cause}" for trouble in camera.troubles),
    ]
