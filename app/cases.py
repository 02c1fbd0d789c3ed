"""Routes about cases. The server holds nothing about a tab: each request names its case."""

import hashlib
from datetime import UTC, datetime
from typing import Annotated

from fastapi import APIRouter, Body, Response

from app.parameters import Count, Id, Narrowed
from app.replies import reply
from app.site import extent
from index import Case, Index, MosError
from index.answers import Verdict
from index.printing import lost_line


def routes(index: Index) -> APIRouter:
    router = APIRouter()

    @router.get("/cases")
    def all_cases() -> Response:
        return reply(cases=[{"case": case.id, "name": name} for name, case in index.cases.all().items()])

    @router.post("/appearances/{appearance}/case")
    def start_from(appearance: Id) -> Response:
        crop, case = index.crops(appearance)[0], new_case(index)
        case.add_crop(crop)
        case.mark(appearance, "confirmed")
        return reply(case=case.id)

    @router.get("/cases/{number}")
    def search(number: Id, filters: Narrowed, count: Count = 24) -> Response:
        """The case itself is given even where it cannot be searched, so that the cause can be put right."""
        case = index.cases.numbered(number)
        query = case.query()
        facts = {
            "name": case.name,
            "pictures": [{"key": picture_key(crop), "jpeg": crop} for crop in query.crops],
            "confirmed": query.confirmed,
            "lost": lost_line(case.lost()),
            "rejected": [index.appearance(appearance) for appearance in query.rejected],
        }
        try:
            # Coverage comes first, so that it never claims footage that a running build added after the search.
            searched = {"extent": extent(index.coverage()), "coverage": index.coverage(filters)}
            cards, route = index.cards(query, count, filters), index.route(query, filters)
        except MosError as error:
            return reply(**facts, problem=str(error))
        lanes = list(route.lanes.items())  # a browser would reorder keys that are numbers
        return reply(**facts, **searched, cards=cards, lanes=lanes, last_confirmed=route.last_confirmed)

    @router.patch("/cases/{number}")
    def rename(number: Id, name: Annotated[str, Body(embed=True)]) -> Response:
        index.cases.numbered(number).rename(name)
        return reply()

    @router.delete("/cases/{number}")
    def delete(number: Id) -> Response:
        index.cases.numbered(number).delete()
        return reply()

    @router.delete("/cases/{number}/pictures/{key}")
    def remove_picture(number: Id, key: str) -> Response:
        case = index.cases.numbered(number)
        for crop in case.query().crops:
            if picture_key(crop) == key:
                case.remove_crop(crop)
        return reply()

    @router.put("/cases/{number}/marks/{appearance}")
    def mark(number: Id, appearance: Id, verdict: Verdict | None = None) -> Response:
        index.cases.numbered(number).mark(appearance, verdict)
        return reply()

    @router.post("/cases/{number}/undo")
    def undo(number: Id) -> Response:
        return reply(undone=index.cases.numbered(number).undo())

    return router


def new_case(index: Index) -> Case:
    now = index.moment(datetime.now(UTC))
    return index.cases.new(f"Case {now.day} {now:%b %H:%M}")


def picture_key(crop: bytes) -> str:
    return hashlib.sha256(crop).hexdigest()[:16]
