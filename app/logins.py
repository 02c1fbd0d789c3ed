"""Routes for logging in and out. The cookie holds a random token, which the index knows by its hash."""

import asyncio
import math
from typing import Annotated, Any

from fastapi import APIRouter, Body, Request, Response
from fastapi.concurrency import run_in_threadpool

from app.parameters import Asking
from app.replies import reply
from app.throttle import Throttle
from app.visitors import cookie_name, token_of, via
from index.accounts import Accounts, name_key
from index.printing import counted


def routes(accounts: Accounts) -> APIRouter:
    router, throttle = APIRouter(), Throttle()
    one_at_a_time = asyncio.Lock()  # so that no burst outruns the throttle, or fills the memory with hashing

    @router.post("/login")
    async def log_in(request: Request, name: Annotated[str, Body()], password: Annotated[str, Body()]) -> Response:
        attempt = name_key(name), via(request)
        async with one_at_a_time:
            if wait_s := throttle.wait_s(*attempt):
                minutes = counted(math.ceil(wait_s / 60), "minute")
                return reply(429, problem=f"There were too many wrong attempts. Try again in {minutes}.")
            if not (token := await run_in_threadpool(accounts.log_in, name, password, via(request))):
                throttle.note_failure(*attempt)
                return reply(403, problem="The name or the password is wrong.")
        (response := reply()).set_cookie(value=token, **_cookie(request))
        return response

    @router.post("/logout")
    def log_out(request: Request, visitor: Asking) -> Response:
        if visitor.account:
            accounts.log_out(token_of(request), visitor.actor())
        (response := reply()).delete_cookie(**_cookie(request))
        return response

    return router


def _cookie(request: Request) -> dict[str, Any]:
    """It has no date, so it also ends with the browser."""
    secure = request.scope["scheme"] == "https"
    return {"key": cookie_name(request), "secure": secure, "httponly": True, "samesite": "lax"}
