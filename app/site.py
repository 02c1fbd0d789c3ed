"""Routes about the whole site: what has been indexed, and who was at a place and a time."""

from datetime import timedelta
from pathlib import Path

from fastapi import APIRouter, Response

from app.parameters import Asking, By, Cameras, Count
from app.replies import reply
from app.watcher import Watcher
from index import Filters, Index, limits
from index.site import Site

SAMPLE = Path(__file__).resolve().with_name("sample")
AROUND_MINUTES = 1


def routes(index: Index, watcher: Watcher | None) -> APIRouter:
    router = APIRouter()

    @router.get("/site")
    def site(visitor: Asking) -> Response:
        """The page asks this every few seconds."""
        coverage = index.coverage()
        return reply(
            cameras=[camera.camera for camera in coverage.cameras],
            first=min((camera.first for camera in coverage.cameras if camera.first), default=None),
            last=max((camera.last for camera in coverage.cameras if camera.last), default=None),
            extent=coverage.extent,
            indexing=watcher and watcher.indexing,
            upload_megabytes=limits.UPLOAD_MEGABYTES,
            reason_length=limits.REASON_LENGTH,
            keep_days=Site.load(index.folder).keep_days,
            account=visitor.account and visitor.account.name,
            role=visitor.role,
        )

    @router.get("/coverage")
    def coverage() -> Response:
        return reply(coverage=index.coverage())

    is_sample = Path(index.status().gallery) == SAMPLE / "gallery"

    @router.get("/examples")
    def examples() -> Response:
        files = sorted((SAMPLE / "queries").glob("*.jpg")) if is_sample else []
        return reply(examples=[{"name": file.stem.replace("-", " "), "jpeg": file.read_bytes()} for file in files])

    @router.get("/browse")
    def browse(when: str, visitor: Asking, by: By, camera: Cameras = (), count: Count = 60) -> Response:
        middle, around = index.moment(when), timedelta(minutes=AROUND_MINUTES)
        start, end = middle - around, middle + around
        index.audit.record(by, "browse", time=middle.isoformat(), minutes=AROUND_MINUTES, cameras=camera)
        coverage = index.coverage(Filters(camera, start, end))
        visitor.note_results(found := index.browse(middle, camera, AROUND_MINUTES, count))
        return reply(start=start, end=end, coverage=coverage, appearances=found)

    return router
