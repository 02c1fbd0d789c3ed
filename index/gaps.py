"""The parts of a recording that were not searched, and why."""

import json
import math
from collections.abc import Iterable
from typing import Literal, NamedTuple

from index import limits

GAPS_LISTED = 5
TOUCHING_S = 1e-6


class Gap(NamedTuple):
    start_s: float
    end_s: float
    kind: Literal["damaged", "crowded", "paused"] = "damaged"


def read_gaps(stored: str) -> list[Gap]:
    return [] if stored == "[]" else [Gap(*gap) for gap in json.loads(stored)]


def gaps_before(gaps: Iterable[Gap], end_s: float = math.inf) -> list[Gap]:
    """In order, cut off at `end_s`, and joined where two of a kind touch: the same wherever a build was resumed."""
    joined: list[Gap] = []
    for gap in sorted(gaps, key=lambda gap: (gap.kind, gap.start_s)):
        if joined and joined[-1].kind == gap.kind and gap.start_s <= joined[-1].end_s + TOUCHING_S:
            joined[-1] = joined[-1]._replace(end_s=max(joined[-1].end_s, gap.end_s))
        else:
            joined.append(gap)
    return sorted(gap._replace(end_s=min(gap.end_s, end_s)) for gap in joined if gap.start_s < end_s)


def damage(gaps: list[Gap]) -> str | None:
    """A recording's gaps in words, if it has any. A pause is no fault."""
    causes = {
        "damaged": "it is damaged or blank",
        "crowded": f"it is past the limit of {limits.PEOPLE_PER_SCENE} people in a scene",
    }
    by_cause = {cause: [gap for gap in gaps if gap.kind == kind] for kind, cause in causes.items()}
    return "; ".join(f"{cause} from {_listed(found)}" for cause, found in by_cause.items() if found) or None


def _listed(gaps: list[Gap]) -> str:
    more = f", and {len(gaps) - GAPS_LISTED} more" if len(gaps) > GAPS_LISTED else ""
    return ", ".join(f"{gap.start_s:.1f} to {gap.end_s:.1f} s" for gap in gaps[:GAPS_LISTED]) + more
