"""What every request passes before it reaches a route: who it is from, whom it is for, and whether it is logged in."""

import re
from collections.abc import Awaitable, Callable

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse

from app.network import Network
from app.replies import reply
from app.shell import PAGE
from app.visitors import Visitors
from index import MosError

HOST = re.compile(r"(?:\[(?P<bracketed>[0-9a-f:]+)\]|(?P<plain>[^:]+))(?::\d+)?")
OURS = ("/api/", "/page/")
GRADIO_PAGES = ("/", "/config", "/theme.css", "/manifest.json", "/favicon.ico")
GRADIO_FOLDERS = ("/assets/", "/static/", "/svelte/")
"""All that drawing the page needs. Gradio's other routes store uploads, serve files and fetch addresses."""
BEFORE_LOGIN = ("/api/login", "/page/login.js", "/page/api.js", "/page/login.css", "/page/colours.css")
PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip")
HEADERS = {
    # Gradio starts from inline scripts, and compiles its templates in the browser.
    "Content-Security-Policy": "default-src 'self'; script-src 'self' 'unsafe-inline' 'unsafe-eval'; "
    "style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; media-src blob:; object-src 'none'; "
    "base-uri 'self'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
}

Answer = Callable[[Request], Awaitable[Response]]


class Guard:
    def __init__(self, network: Network, visitors: Visitors) -> None:
        self._network, self._visitors = network, visitors

    async def __call__(self, request: Request, answer: Answer) -> Response:
        response = self._refusal(request) or await self._admit(request, answer)
        response.headers.update(_headers_for(request.scope["path"], response.status_code))
        return response

    def _refusal(self, request: Request) -> Response | None:
        path, scheme, headers = request.scope["path"], request.scope["scheme"], request.headers
        named = HOST.fullmatch(host := headers.get("host", "").lower())  # on any port, since a tunnel may change it
        if not named or not self._network.answers_to(named["bracketed"] or named["plain"]):
            return reply(403, problem="This page does not answer to that name. Its names are given with --name.")
        if self._network.shared and scheme != "https":
            return reply(403, problem="This page answers only over HTTPS, from the proxy that --proxy names.")
        if not self._network.proxy and any(name in headers for name in PROXY_HEADERS):
            return reply(403, problem="This request came through a proxy that was not named with --proxy.")
        followed_link = path == "/" and headers.get("sec-fetch-mode") == "navigate"
        from_elsewhere = headers.get("sec-fetch-site", "none") not in ("none", "same-origin") and not followed_link
        if from_elsewhere or headers.get("origin", f"{scheme}://{host}").lower() != f"{scheme}://{host}":
            return reply(403, problem="This page does not answer other sites.")
        if not (path in GRADIO_PAGES or path.startswith(OURS + GRADIO_FOLDERS)):
            return reply(404, problem="Not found.")
        return None

    async def _admit(self, request: Request, answer: Answer) -> Response:
        if (path := request.scope["path"]) in BEFORE_LOGIN:
            return await answer(request)
        try:
            request.state.visitor = await run_in_threadpool(self._visitors.identify, request)
        except MosError as error:
            return reply(503, problem=str(error))
        if request.state.visitor:
            return await answer(request)
        if path == "/":
            return HTMLResponse((PAGE / "login.html").read_bytes(), 401)
        return reply(401, problem="You are not logged in.")


def _headers_for(path: str, status: int) -> dict[str, str]:
    """No picture of a person is left in the browser's cache, and no script outlives an upgrade there."""
    if path.startswith(GRADIO_FOLDERS) and status < 400:
        return HEADERS
    return HEADERS | {"Cache-Control": "no-store" if path == "/" or path.startswith("/api/") else "no-cache"}
