"""The web server: the page, and the routes that it asks."""

import numpy as np
import uvicorn
from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError

from app import cases, logins, media, site, uploads
from app.guard import Guard
from app.network import Network
from app.replies import malformed, refused
from app.shell import NO_TELEMETRY, mount_page
from app.visitors import Visitors
from app.watcher import Watcher
from index import Index, MosError

PATIENCE_S = 3
"""How long a stop waits for answers that are under way."""
LARGEST_FORM_BYTES = 10_000


def create_server(index: Index, watcher: Watcher | None, network: Network) -> uvicorn.Server:
    _warm_up(index)
    app = FastAPI(openapi_url=None, telemetry=NO_TELEMETRY)
    app.state.index = index
    app.middleware("http")(Guard(network, Visitors(index.accounts, shared=network.shared)))
    app.exception_handler(MosError)(refused)
    app.exception_handler(OSError)(refused)
    app.exception_handler(RequestValidationError)(malformed)
    for routes in (
        logins.routes(index.accounts),
        site.routes(index, watcher),
        cases.routes(index),
        media.routes(index),
    ):
        app.include_router(routes, prefix="/api", max_body_size=LARGEST_FORM_BYTES)
    app.include_router(uploads.routes(index), prefix="/api")
    mount_page(app)
    return uvicorn.Server(
        uvicorn.Config(
            app,
            log_level="warning",
            ws="none",
            workers=1,
            timeout_graceful_shutdown=PATIENCE_S,
            server_header=False,
            proxy_headers=bool(network.proxy),
            forwarded_allow_ips=network.proxy,
            ssl_context_factory=(lambda *_: network.tls()) if network.certificate else None,
        )
    )


def _warm_up(index: Index) -> None:
    """Load the graphs and the vectors now, so that the first search is as quick as any."""
    index.search(np.zeros((64, 32, 3), np.uint8), top=1)
    index.bundle.runner("proposer")
