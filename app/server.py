"""The web server: the page, and the routes that it asks."""

import numpy as np
import uvicorn
from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError

from app import cases, media, site, uploads
from app.guard import guard
from app.replies import malformed, refused
from app.shell import NO_TELEMETRY, mount_page
from app.watcher import Watcher
from index import Index, MosError

PATIENCE_S = 3
"""How long a stop waits for answers that are under way."""


def create_server(index: Index, watcher: Watcher | None = None) -> uvicorn.Server:
    _warm_up(index)
    app = FastAPI(openapi_url=None, telemetry=NO_TELEMETRY)
    app.middleware("http")(guard)
    app.exception_handler(MosError)(refused)
    app.exception_handler(OSError)(refused)
    app.exception_handler(RequestValidationError)(malformed)
    for routes in (site.routes(index, watcher), uploads.routes(index), cases.routes(index), media.routes(index)):
        app.include_router(routes, prefix="/api")
    mount_page(app)
    return uvicorn.Server(
        uvicorn.Config(
            app, log_level="warning", ws="none", proxy_headers=False, workers=1, timeout_graceful_shutdown=PATIENCE_S
        )
    )


def _warm_up(index: Index) -> None:
    """Load the graphs and the vectors now, so that the first search is as quick as any."""
    index.search(np.zeros((64, 32, 3), np.uint8), top=1)
    index.bundle.runner("proposer")
