"""Routes for pictures, clips and hand-overs. Each is made when the page asks for it, and none is kept."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response
from fastapi.responses import FileResponse

from app.parameters import Id
from app.replies import reply, shown
from index import Index
from index.clips import write_clip
from index.handover import preview, write_handover

LARGEST_SCENE_PX = 1920


def _scratch() -> Iterator[Path]:
    """A private folder, which is removed once the answer has been sent."""
    with TemporaryDirectory(prefix="mos-page-") as folder:
        yield Path(folder)


Scratch = Annotated[Path, Depends(_scratch)]


def routes(index: Index) -> APIRouter:
    router = APIRouter()

    @router.get("/appearances/{appearance}/crop")
    def crop(appearance: Id) -> Response:
        return Response(index.crops(appearance)[0], media_type="image/jpeg")

    @router.get("/appearances/{appearance}/crops")
    def crops(appearance: Id) -> Response:
        return reply(crops=index.crops(appearance))

    @router.get("/appearances/{appearance}/scene")
    def scene(appearance: Id, size: Annotated[int, Query(ge=16, le=LARGEST_SCENE_PX)] = LARGEST_SCENE_PX) -> Response:
        return Response(shown(index.scene(appearance), size), media_type="image/jpeg")

    @router.get("/appearances/{appearance}/clip")
    def clip(appearance: Id, scratch: Scratch) -> Response:
        write_clip(index, appearance, out := scratch / "clip.mp4")
        return FileResponse(out, media_type="video/mp4")

    @router.get("/cases/{number}/preview")
    def preview_handover(number: Id, masked: bool = True) -> Response:
        stills = preview(index, index.cases.numbered(number), masked=masked)
        return reply(stills=[{"hit": hit, "jpeg": jpeg} for hit, jpeg in stills])

    @router.post("/cases/{number}/handover")
    def handover(number: Id, scratch: Scratch, masked: bool = True) -> Response:
        write_handover(index, index.cases.numbered(number), out := scratch / "hand-over.zip", masked=masked)
        return FileResponse(out, media_type="application/zip")

    return router
