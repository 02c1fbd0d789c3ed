"""What stands between the browser's other sites and the footage."""

import re
from collections.abc import Awaitable, Callable

from fastapi import Request, Response
from fastapi.responses import PlainTextResponse

from app.loopback import is_loopback

HOST = re.compile(r"(?:\[(?P<bracketed>[0-9a-f:]+)\]|(?P<plain>[^:]+))(?::\d+)?")
OURS = ("/api/", "/page/")
GRADIO_PAGES = ("/", "/config", "/theme.css", "/manifest.json", "/favicon.ico")
GRADIO_FOLDERS = ("/assets/", "/static/", "/svelte/")
"""All that drawing the page needs. Gradio's other routes store uploads, serve files and fetch addresses."""
HEADERS = {
    # Gradio starts from inline scripts, and compiles its templates in the browser.
    "Content-Security-Policy": "default-src 'self'; script-src 'self' 'unsafe-inline' 'unsafe-eval'; "
    "style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; media-src blob:; object-src 'none'; "
    "base-uri 'self'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


async def guard(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
    response = _refusal(request) or await answer(request)
    response.headers.update(_headers_for(request.scope["path"]))
    return response


def _refusal(request: Request) -> Response | None:
    path, host = request.scope["path"], request.headers.get("host", "").lower()
    named = HOST.fullmatch(host)  # on any port, since a tunnel may change it
    if not named or not is_loopback(named["bracketed"] or named["plain"]):
        return PlainTextResponse("This page answers only to localhost and 127.0.0.1.", 403)
    followed_link = path == "/" and request.headers.get("sec-fetch-mode") == "navigate"
    from_elsewhere = request.headers.get("sec-fetch-site", "none") not in ("none", "same-origin") and not followed_link
    if from_elsewhere or request.headers.get("origin", f"http://{host}").lower() != f"http://{host}":
        return PlainTextResponse("This page does not answer other sites.", 403)
    if not (path in GRADIO_PAGES or path.startswith(OURS + GRADIO_FOLDERS)):
        return PlainTextResponse("Not found.", 404)
    return None


def _headers_for(path: str) -> dict[str, str]:
    """No picture of a person is left in the browser's cache, and no script outlives an upgrade there."""
    if path.startswith(GRADIO_FOLDERS):
        return HEADERS
    return HEADERS | {"Cache-Control": "no-store" if path.startswith("/api/") else "no-cache"}
