"""The hand-over's report: one page of HTML that runs no script and loads nothing from elsewhere."""

from datetime import datetime
from pathlib import Path
from string import Template

from index.answers import Hit
from index.coverage import CameraCoverage, Coverage
from index.exhibits import Exhibit, zone_of
from index.markup import picture, text
from index.printing import camera_lines, clock, lost_line
from index.reader import STRONG_CHANCE
from index.route import Route

MASKED = (
    "Stills and clips show only the subject’s box. All else is covered, and a frame in which the subject’s place is "
    "not known shows nothing. Someone who passes through that box can be seen in it."
)
UNMASKED = "Stills and clips are not masked: they show bystanders. The subject is boxed."
TIME_SOURCES = {
    "name": "from the file’s name",
    "metadata": "from the file’s metadata",
    "modified": "a guess, from the date on which the file was last changed",
}
LINES_PER_CAMERA = 20


def report(
    name: str,
    made: datetime,
    by: str,
    exhibits: list[Exhibit],
    route: Route,
    coverage: Coverage,
    *,
    masked: bool,
    lost: int,
) -> str:
    numbers = {exhibit.hit.appearance: exhibit.number for exhibit in exhibits}
    last = max(exhibits, key=lambda exhibit: exhibit.hit.end.timestamp())
    stops = sorted((hit for lane in route.lanes.values() for hit in lane), key=lambda hit: hit.start.timestamp())
    unlisted = [f"{trouble.state}: {trouble.path}: {trouble.cause}" for trouble in coverage.unlisted]
    return Template(Path(__file__).with_name("report.html").read_text("utf-8")).substitute(
        name=text(name),
        made=_moment(made),
        by=text(by),
        lost=f"<p><strong>{lost_line(lost)}</strong></p>" if lost else "",
        masking=MASKED if masked else UNMASKED,
        last_crop=picture(last.crop, "The subject", "crop"),
        last_camera=text(last.hit.camera),
        last_time=_moment(last.hit.end) + _doubt(last.hit),
        last_number=last.number,
        route="\n".join(_stop(hit, numbers.get(hit.appearance)) for hit in stops),
        exhibits="\n".join(map(_exhibit, exhibits)),
        coverage="\n".join([*map(_camera, coverage.cameras), *(f"<li>{text(line)}</li>" for line in unlisted)]),
        strong_chance=f"{STRONG_CHANCE:.0%}",
    )


def _moment(time: datetime) -> str:
    return f"{clock(time)} {zone_of(time)}"


def _doubt(hit: Hit) -> str:
    return " (a guess)" if hit.time_source == "modified" else " (estimated)" if hit.time_estimated else ""


def _stop(hit: Hit, number: int | None) -> str:
    standing = f'<a href="#hit-{number}">Confirmed: hit {number}</a>' if number else "Likely, not confirmed"
    cells = clock(hit.start) + _doubt(hit), f"{hit.end:%H:%M:%S}", text(hit.camera), f"{hit.score:.2f}", standing
    return f'<tr class="{"confirmed" if number else "likely"}">{"".join(f"<td>{cell}</td>" for cell in cells)}</tr>'


def _exhibit(exhibit: Exhibit) -> str:
    hit = exhibit.hit
    counted = "; counted from frames, since the file has no usable timestamps" if hit.time_estimated else ""
    links = {"Still": exhibit.still, "Play the clip": exhibit.clip}
    facts = {
        "Time": f"{_moment(hit.time)}, {TIME_SOURCES[hit.time_source]}{counted}",
        "In view": "" if hit.offset_s is None else f"{hit.start:%H:%M:%S} to {hit.end:%H:%M:%S}",
        "Source": text(hit.path) + ("" if hit.offset_s is None else f", at {hit.offset_s:.1f} s"),
        "SHA-256": f"<code>{exhibit.sha256}</code>",
        "Files": " · ".join(f'<a href="{target}">{label}</a>' for label, target in links.items() if target),
        "Note": exhibit.note and f"<strong>{exhibit.note}</strong>",
    }
    scene = "" if exhibit.jpeg == exhibit.crop else picture(exhibit.jpeg, "The scene", "scene")
    return (
        f'<article id="hit-{exhibit.number}"><h3>{exhibit.number}. {text(hit.camera)}, {clock(hit.time)}</h3>'
        f'<div class="pictures">{picture(exhibit.crop, "The subject", "crop")}{scene}</div>'
        f"<dl>{''.join(f'<dt>{term}</dt><dd>{fact}</dd>' for term, fact in facts.items() if fact)}</dl></article>"
    )


def _camera(camera: CameraCoverage) -> str:
    summary, *details = camera_lines(camera)
    if len(details) > LINES_PER_CAMERA:
        details[LINES_PER_CAMERA:] = [f"and {len(details) - LINES_PER_CAMERA} more gaps or files like these"]
    return f"<li>{text(summary)}<ul>{''.join(f'<li>{text(line.strip())}</li>' for line in details)}</ul></li>"
