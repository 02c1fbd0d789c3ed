"""The report of an adaptation: one page of HTML that runs no script and loads nothing from elsewhere."""

import shlex
from pathlib import Path
from string import Template
from typing import NamedTuple

import numpy as np

from index.markup import picture, text
from mos_model import STARTER
from mos_model.mixture import Routes
from training.site.gate import FEWEST_PEOPLE, Search, Verdict
from training.site.sample import Crops
from training.site.survey import Survey

QUERIES, HITS = 6, 5
LONGER = 3
TO_USE = "To search with the new model, run:"
TO_RETRY = "Searching goes on as before. To try again with more time, and if you can with more footage, run:"
UNCOMPARED = (
    "The site's index has another model than the one that this run starts from. It is not compared, so a switch "
    "could be for the worse. To improve on the index's model, name its checkpoint or training folder with --model."
)
TASK_NAMES = "Is it a person?", "Who is it?"


class Camera(NamedTuple):
    name: str
    appearances: int
    people: int
    fixtures: int


def camera_counts(names: list[str], crops: Crops, survey: Survey) -> list[Camera]:
    def distinct(values: np.ndarray, rows: np.ndarray) -> int:
        return len(np.unique(values[rows]))

    persons, counts = survey.people >= 0, []
    for number, name in enumerate(names):
        own = crops.cameras == number
        appearances, fixtures = (distinct(crops.appearances, own & rows) for rows in (persons, survey.fixtures))
        counts.append(Camera(name, appearances, distinct(survey.people, own & persons), fixtures))
    return counts


def next_command(
    verdict: Verdict, site: Path, out: Path, index: Path | None, crops: bool, start: Path, minutes: float
) -> str:
    """What puts the new model to use, or tries again for longer. `index` is the site's, if it has one."""
    source, indexed = [site, *["--crops"] * crops], ["--index", index] if index else []
    if verdict.accepted:
        words = [*(["index.manage", "switch", *indexed] if index else ["index.build", *source]), "--model", out]
    else:
        words = ["training.adapt", *source, *indexed, *["--model", start] * (start != STARTER)]
        words += ["--minutes", f"{max(np.ceil(LONGER * minutes), 1):g}", "--out", Path(f"{out.resolve()}-again")]
    return shlex.join(["python", "-m", *(str(word.resolve() if isinstance(word, Path) else word) for word in words)])


def headline(verdict: Verdict) -> str:
    return "The new model is better on this site." if verdict.accepted else "The old model is kept."


def explanation(verdict: Verdict) -> str:
    judged = f"{verdict.people} {'person' if verdict.people == 1 else 'people'} kept out of training"
    return {
        "better": f"Tried on {judged}, it told them apart more clearly than the old model did.",
        "not better": f"Tried on {judged}, the new model was not clearly better at telling them apart.",
        "too few people": (
            f"There were too few people to judge the new model on: {judged}, where it takes {FEWEST_PEOPLE}. "
            "That needs about thirty people, each seen more than once."
        ),
        "rejects people": (
            f"The new model took {verdict.new.moving_rejected} of {verdict.moving} moving figures for no person, and "
            f"the old one {verdict.old.moving_rejected}. Those people would never be found."
        ),
    }[verdict.reason]


def page(
    site: str,
    verdict: Verdict,
    searches: list[Search],
    crops: Crops,
    cameras: list[Camera],
    routes: tuple[Routes, Routes],
    command: str,
    uncompared: bool,
) -> str:
    """`searches` name rows of `crops`, and `routes` are the old and the new. An index may be `uncompared`."""
    return Template(Path(__file__).with_name("report.html").read_text("utf-8")).substitute(
        site=text(site),
        tone="accepted" if verdict.accepted else "kept",
        headline=headline(verdict),
        explanation=explanation(verdict),
        caution=f"<p><strong>{UNCOMPARED}</strong></p>" * uncompared,
        advice=TO_USE if verdict.accepted else TO_RETRY,
        command=text(command),
        figures=_figures(verdict),
        searches="\n".join(_search(search, crops, cameras) for search in _chosen(searches))
        or "<p>Nobody who was kept out of training was seen twice, so there is no search to show.</p>",
        cameras="\n".join(_row(text(camera.name), *camera[1:]) for camera in cameras),
        routes="\n".join(_row(name, *map(_route, both)) for name, *both in zip(TASK_NAMES, *routes, strict=True)),
    )


def _row(head: str, *cells: object) -> str:
    return f"<tr><th>{head}</th>{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>"


def _figures(verdict: Verdict) -> str:
    both, rows = (verdict.old, verdict.new), []
    if verdict.people:
        rows.append(_row("Lead of a match over the likest strangers", *(f"{scores.lead:.3f}" for scores in both)))
        rows.append(_row("Matches ranked at the top (mAP)", *(f"{scores.mean_precision:.0%}" for scores in both)))
    if verdict.moving:
        rejected = (f"{scores.moving_rejected} of {verdict.moving}" for scores in both)
        rows.append(_row("Moving figures taken for no person (fewer is better)", *rejected))
    return "\n".join(rows) or _row("Nothing could be measured", "", "")


def _chosen(searches: list[Search]) -> list[Search]:
    """One query each of a few people, whatever their results."""
    firsts = list({search.person: search for search in searches}.values())
    return [firsts[n] for n in np.random.default_rng(0).permutation(len(firsts))[:QUERIES]]


def _search(search: Search, crops: Crops, cameras: list[Camera]) -> str:
    def figure(row: int, match: bool) -> str:
        camera = text(cameras[crops.cameras[row]].name)
        image = picture(crops.jpegs[row], "Taken for the same person" if match else "A person", "match" * match)
        return f'<figure>{image}<figcaption title="{camera}">{"✓ " * match}{camera}</figcaption></figure>'

    def hits(scores: np.ndarray) -> str:
        return "".join(figure(search.gallery[n], bool(search.matches[n])) for n in np.argsort(-scores)[:HITS])

    cells = {"Searched for": figure(search.query, False), "Old model": hits(search.old), "New model": hits(search.new)}
    parts = (f'<div><h3>{name}</h3><div class="crops">{cell}</div></div>' for name, cell in cells.items())
    return f'<div class="search">{"".join(parts)}</div>'


def _route(gates: dict[tuple[int, ...], float]) -> str:
    shares = sorted(((gate / sum(gates.values()), kept) for kept, gate in gates.items()), reverse=True)
    return "<br>".join(f"{share:.0%} through {'-'.join(str(block + 1) for block in kept)}" for share, kept in shares)
