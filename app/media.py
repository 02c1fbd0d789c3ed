"""Routes for pictures, clips and hand-overs. Each is made when the page asks for it, and none is kept."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import FileResponse

from app.parameters import Asking, By, Opened, Result
from app.replies import reply, shown
from index import Index
from index.clips import write_clip
from index.handover import preview, write_handover
from index.scratch import scratch_in

LARGEST_SCENE_PX = 1920


def _scratch(request: Request) -> Iterator[Path]:
    """It is removed once the answer has been sent."""
    with scratch_in(request.app.state.index.folder) as folder:
        yield folder


async def _masked(visitor: Asking, masked: bool = True) -> bool:
    visitor.require("handover", "A hand-over")
    if not masked:
        visitor.require("admin", "An unmasked hand-over")
    return masked


Scratch = Annotated[Path, Depends(_scratch)]
Masked = Annotated[bool, Depends(_masked)]


def routes(index: Index) -> APIRouter:
    router = APIRouter()

    @router.get("/appearances/{appearance}/crop")
    def crop(appearance: Result) -> Response:
        return Response(index.crops(appearance)[0], media_type="image/jpeg")

    @router.get("/appearances/{appearance}/crops")
    def crops(appearance: Result) -> Response:
        return reply(crops=index.crops(appearance))

    @router.get("/appearances/{appearance}/scene")
    def scene(
        appearance: Result, size: Annotated[int, Query(ge=16, le=LARGEST_SCENE_PX)] = LARGEST_SCENE_PX
    ) -> Response:
        return Response(shown(index.scene(appearance), size), media_type="image/jpeg")

    @router.get("/appearances/{appearance}/clip")
    def clip(appearance: Result, by: By, scratch: Scratch) -> Response:
        write_clip(index, appearance, out := scratch / "clip.mp4", by=by)
        return FileResponse(out, media_type="video/mp4")

    @router.get("/cases/{number}/preview")
    def preview_handover(masked: Masked, case: Opened, by: By) -> Response:
        return reply(stills=[{"hit": hit, "jpeg": jpeg} for hit, jpeg in preview(index, case, masked=masked, by=by)])

    @router.post("/cases/{number}/handover")
    def handover(masked: Masked, case: Opened, by: By, scratch: Scratch) -> Response:
        write_handover(index, case, out := scratch / "hand-over.zip", masked=masked, by=by)
        return FileResponse(out, media_type="application/zip")

    return router
