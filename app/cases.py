"""Routes about cases. The server holds nothing about a tab: each request names its case."""

import hashlib
from datetime import UTC, datetime
from typing import Annotated

from fastapi import APIRouter, Body, Response

from app.parameters import Asking, By, Count, Narrowed, Opened, Result
from app.replies import reply
from app.visitors import Visitor
from index import Case, Index, MosError
from index.answers import Verdict
from index.printing import lost_line


def routes(index: Index) -> APIRouter:
    router = APIRouter()

    @router.get("/cases")
    def all_cases(visitor: Asking) -> Response:
        cases = index.cases.all(None if visitor.may("handover") else visitor.id)
        return reply(cases=[{"case": case.id, "name": name} for name, case in cases.items()])

    @router.post("/appearances/{appearance}/case")
    def start_from(appearance: Result, visitor: Asking) -> Response:
        index.appearance(appearance)  # it may have gone since it was shown
        (case := new_case(index, visitor)).start_from(appearance, visitor.id)
        return reply(case=case.id)

    @router.get("/cases/{number}")
    def search(case: Opened, filters: Narrowed, visitor: Asking, by: By, count: Count = 24) -> Response:
        """The case itself is given even where it cannot be searched, so that the cause can be put right."""
        query = case.query()
        index.audit.record_search(by, query, filters, case)
        pictures = _pictures(case, query.crops, visitor)
        visitor.note_results(rejected := [index.appearance(appearance) for appearance in query.rejected])
        facts = {
            "name": case.name,
            "held": case.held,
            "deletable": visitor.may("admin") or case.opened_by == visitor.id,
            "pictures": [{"key": picture_key(crop), "jpeg": crop} for crop in pictures],
            "withheld": len(query.crops) - len(pictures),
            "confirmed": query.confirmed,
            "lost": lost_line(case.lost()),
            "rejected": rejected,
        }
        try:
            # Coverage comes first, so that it never claims footage that a running build added after the search.
            coverage = index.coverage(filters)
            cards, route = index.cards(query, count, filters), index.route(query, filters)
        except MosError as error:
            return reply(**facts, problem=str(error))
        visitor.note_results(hit for card in cards for hit in (card.hit, *card.repeats))
        visitor.note_results(hit for lane in route.lanes.values() for hit in lane)
        lanes = list(route.lanes.items())  # a browser would reorder keys that are numbers
        searched = {"extent": coverage.extent, "coverage": coverage}
        return reply(**facts, **searched, cards=cards, lanes=lanes, last_confirmed=route.last_confirmed)

    @router.patch("/cases/{number}")
    def rename(case: Opened, name: Annotated[str, Body(embed=True)], by: By) -> Response:
        case.rename(name, by)
        return reply()

    @router.delete("/cases/{number}")
    def delete(case: Opened, visitor: Asking, by: By) -> Response:
        visitor.require_own(case, "admin", "Deleting")
        case.delete(by)
        return reply()

    @router.put("/cases/{number}/hold")
    def hold(case: Opened, visitor: Asking, by: By, held: bool = True) -> Response:
        visitor.require("admin", "A hold")
        case.hold(held, by)
        return reply()

    @router.delete("/cases/{number}/pictures/{key}")
    def remove_picture(case: Opened, key: str, visitor: Asking) -> Response:
        for crop in _pictures(case, case.query().crops, visitor):
            if picture_key(crop) == key:
                case.remove_crop(crop)
        return reply()

    @router.put("/cases/{number}/marks/{appearance}")
    def mark(case: Opened, appearance: Result, verdict: Verdict | None = None) -> Response:
        case.mark(appearance, verdict)
        return reply()

    @router.post("/cases/{number}/undo")
    def undo(case: Opened) -> Response:
        return reply(undone=case.undo())

    return router


def new_case(index: Index, visitor: Visitor) -> Case:
    now = index.moment(datetime.now(UTC))
    return index.cases.new(f"Case {now.day} {now:%b %H:%M}", visitor.id)


def picture_key(crop: bytes) -> str:
    return hashlib.sha256(crop).hexdigest()[:16]


def _pictures(case: Case, crops: tuple[bytes, ...], visitor: Visitor) -> list[bytes]:
    """Another's uploads are searched with, and shown to nobody else."""
    own = crops if visitor.id is None else case.pictures_of(visitor.id)
    return [crop for crop in crops if crop in own]
