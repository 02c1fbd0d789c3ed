"""The parameters that several routes take. Those that name a case or an appearance check that it may be had."""

from typing import Annotated

from fastapi import Depends, Path, Query, Request

from app.visitors import ForbiddenError, Visitor
from index import Actor, Case, Filters, Index, limits

LARGEST_ID = 2**63 - 1
MOST_CARDS = 2_000

Id = Annotated[int, Path(ge=0, le=LARGEST_ID)]
Count = Annotated[int, Query(ge=1, le=MOST_CARDS)]
Cameras = Annotated[tuple[str, ...], Query()]


async def _filters(camera: Cameras = (), after: str = "", before: str = "") -> Filters:
    return Filters(camera, after.strip(), before.strip())


async def _visitor(request: Request) -> Visitor:
    return request.state.visitor


Narrowed = Annotated[Filters, Depends(_filters)]
Asking = Annotated[Visitor, Depends(_visitor)]


async def _actor(visitor: Asking, reason: Annotated[str, Query(max_length=limits.REASON_LENGTH)] = "") -> Actor:
    return visitor.actor(reason)


async def _result(appearance: Id, visitor: Asking) -> int:
    if appearance not in visitor.results:
        raise ForbiddenError("That appearance is not among your results. Reload the page to search again.")
    return appearance


def opened_case(index: Index, visitor: Visitor, number: int) -> Case:
    case = index.cases.numbered(number)
    visitor.require_own(case, "handover", "Opening")
    return case


def _case(number: Id, visitor: Asking, request: Request) -> Case:
    return opened_case(request.app.state.index, visitor, number)


By = Annotated[Actor, Depends(_actor)]
Result = Annotated[int, Depends(_result)]
Opened = Annotated[Case, Depends(_case)]
