"""Judging a new model against the old without labels, on people and periods that it was not trained on."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from numpy.random import Generator

from index.standardising import Standard
from mos_model.strangers import StrangerTail
from training.metrics.ranking import judge
from training.site.people import debiased, group_people, units_of
from training.site.sample import PERIOD_S, Crops

HELD_SHARE, MOST_HELD_PEOPLE, MOST_HELD_CROPS = 0.3, 150, 1500
FEWEST_PEOPLE = 6
"""Of those held out."""
RIVALS = 3
LEAST_GAIN, MOST_LOSS = 0.05, 0.15
"""Of the lead and of the mAP. Both are divided by the root of the number of people, as chance is."""
STILL_FOUND = 0.75
"""Of the old model's mAP on its surer matches. A model that is firmly wrong would else outvote it on who is who."""

Reason = Literal["better", "too few people", "rejects people", "not better"]


class Outputs(NamedTuple):
    """What one model makes of the crops."""

    vectors: np.ndarray
    margins: np.ndarray
    strangers: StrangerTail


@dataclass(frozen=True)
class Scores:
    lead: float
    """By how much a match's cosine is above the mean of the `RIVALS` best strangers'."""
    mean_precision: float
    moving_rejected: int


@dataclass(frozen=True)
class Verdict:
    reason: Reason
    people: int
    moving: int
    """The held-out people and moving tracks that it rests on."""
    old: Scores
    new: Scores

    @property
    def accepted(self) -> bool:
        return self.reason == "better"

    def to_dict(self) -> dict[str, Any]:
        return {"accepted": self.accepted} | asdict(self)

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Verdict":
        return cls(stored["reason"], stored["people"], stored["moving"], *(Scores(**stored[s]) for s in ("old", "new")))


class Search(NamedTuple):
    """One held-out crop as a query, in rows of the crops."""

    query: int
    person: int
    gallery: np.ndarray
    matches: np.ndarray
    old: np.ndarray
    new: np.ndarray
    """A mask, and each model's scores, over `gallery`."""


def hold_out(people: np.ndarray, crops: Crops, rng: Generator) -> np.ndarray:
    """A mask of crops. Periods are taken at random, with all who first appear in them, until they hold enough."""
    units = units_of(people, crops)
    firsts = np.full(units.max() + 1, np.inf)
    np.minimum.at(firsts, units, crops.times // PERIOD_S)
    periods = np.unique(firsts, return_inverse=True)[1]
    order = np.lexsort((rng.random(len(periods)), rng.random(len(periods))[periods]))
    sizes, person_sizes = np.bincount(units), np.bincount(units, people >= 0)
    judgeable = person_sizes > 1
    quota = min(int(np.ceil(HELD_SHARE * judgeable.sum())), MOST_HELD_PEOPLE)
    room = person_sizes.sum() / 2
    order = order[person_sizes[order] <= min(room, MOST_HELD_CROPS) / 3]  # a guard would leave no room for others
    wanted = judgeable[order].cumsum() - judgeable[order] < quota
    fitting = (person_sizes[order].cumsum() <= room) & (sizes[order].cumsum() <= MOST_HELD_CROPS)
    return np.isin(units, order[wanted & fitting])


def compare(
    old: Outputs, new: Outputs, crops: Crops, persons: np.ndarray, held: np.ndarray
) -> tuple[Verdict, list[Search]]:
    """`persons` and `held` are masks. The other people count only for the cameras' statistics."""
    searches, own = _searches(old, new, crops, persons, held) if (persons & held).any() else ([], [])
    people, moving = len({search.person for search in searches}), held & crops.moving
    before, after = (
        Scores(*figures, len(np.unique(crops.appearances[moving & ~crops.of_appearance(model.margins >= 0)])))
        for model, figures in zip((old, new), _figures(searches), strict=True)
    )
    surest = sorted(own, key=lambda search: _lead(search.old, search.matches))[len(own) // 2 :]
    (_, found), (_, still_found) = _figures(surest)
    reason: Reason = "better"
    if people < FEWEST_PEOPLE:
        reason = "too few people"
    elif after.moving_rejected > before.moving_rejected:
        reason = "rejects people"
    elif not (
        after.lead - before.lead >= LEAST_GAIN / people**0.5
        and before.mean_precision - after.mean_precision <= MOST_LOSS / people**0.5
        and still_found >= STILL_FOUND * found
    ):
        reason = "not better"
    return Verdict(reason, people, len(np.unique(crops.appearances[moving])), before, after), searches


def _searches(
    old: Outputs, new: Outputs, crops: Crops, persons: np.ndarray, held: np.ndarray
) -> tuple[list[Search], list[Search]]:
    """As both models together say who is who, so that neither is judged by its own mistakes; and as the old does."""
    rows, judged, scores = np.flatnonzero(persons & held), held[persons], []
    for vectors, _, strangers in (old, new):  # as an index scores them: a query has no camera
        standard = Standard.fit(vectors[persons], crops.cameras[persons], strangers)
        scores.append(standard.aimed(standard(vectors[rows])) @ standard(vectors[rows], crops.cameras[rows]).T)
    both = [debiased(torch.tensor(model.vectors[persons]), crops[persons])[judged] for model in (old, new)]
    together, alone = (group_people(looks, crops[rows]) for looks in (torch.cat(both, 1) / 2**0.5, both[0]))
    return [*_each_query(together, rows, crops, scores)], [*_each_query(alone, rows, crops, scores)]


def _each_query(people: np.ndarray, rows: np.ndarray, crops: Crops, scores: list[np.ndarray]) -> Iterator[Search]:
    """Its hardest matches count: those from another camera, else from another appearance, else from the same one."""
    columns = crops.cameras[rows], crops.appearances[rows], rows
    for query, person in enumerate(people.tolist()):
        same = people == person
        kinds = (same & (column != column[query]) for column in columns)
        if (matches := next((kind for kind in kinds if kind.any()), None)) is not None and not same.all():
            kept = matches | ~same
            yield Search(int(rows[query]), person, rows[kept], matches[kept], *(s[query, kept] for s in scores))


def _lead(scores: np.ndarray, matches: np.ndarray) -> float:
    return float(scores[matches].mean() - np.sort(scores[~matches])[-RIVALS:].mean())


def _figures(searches: list[Search]) -> list[tuple[float, float]]:
    """The old model's lead and mAP, and the new one's. Each person counts once."""
    if not searches:
        return [(0.0, 0.0)] * 2
    figures = [
        [(_lead(scores, matches), judge(scores, matches, matches.sum()).average_precision) for scores in (old, new)]
        for *_, matches, old, new in searches
    ]
    people = np.array([search.person for search in searches])
    return [(lead, precision) for lead, precision in np.average(figures, 0, 1 / np.bincount(people)[people]).tolist()]
