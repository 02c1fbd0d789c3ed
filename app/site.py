"""Routes about the whole site: what has been indexed, and who was at a place and a time."""

from datetime import timedelta
from pathlib import Path

from fastapi import APIRouter, Response

from app.parameters import Cameras, Count
from app.replies import reply
from app.watcher import Watcher
from index import Coverage, Filters, Index, limits

SAMPLE = Path(__file__).resolve().with_name("sample")
AROUND_MINUTES = 1


def routes(index: Index, watcher: Watcher | None) -> APIRouter:
    router = APIRouter()

    @router.get("/site")
    def site() -> Response:
        """The page asks this every few seconds."""
        coverage = index.coverage()
        return reply(
            cameras=[camera.camera for camera in coverage.cameras],
            first=min((camera.first for camera in coverage.cameras if camera.first), default=None),
            last=max((camera.last for camera in coverage.cameras if camera.last), default=None),
            extent=extent(coverage),
            indexing=watcher and watcher.indexing,
            upload_megabytes=limits.UPLOAD_MEGABYTES,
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
    def browse(when: str, camera: Cameras = (), count: Count = 60) -> Response:
        middle, around = index.moment(when), timedelta(minutes=AROUND_MINUTES)
        start, end = middle - around, middle + around
        return reply(
            start=start,
            end=end,
            coverage=index.coverage(Filters(camera, start, end)),
            appearances=index.browse(middle, camera, AROUND_MINUTES, count),
        )

    return router


def extent(coverage: Coverage) -> float:
    """A figure that changes when footage is added."""
    return sum(camera.minutes + camera.pictures for camera in coverage.cameras)
