"""Who is asking, and what they may have."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from fastapi import Request

from index import Actor, Appearance, Case, MosError
from index.accounts import ROLES, Account, Accounts, Role
from index.actors import THIS_USER

ROLE_WORDS: dict[Role, str] = {"handover": "those who may hand over", "admin": "administrators"}


class ForbiddenError(MosError):
    pass


@dataclass(frozen=True)
class Visitor:
    account: Account | None
    """None on a page without accounts, where whoever sits at the computer may do everything."""
    via: str
    results: set[int]
    """The appearances that their searches and browsing gave. Only these are shown, so each is in the audit log."""

    @property
    def id(self) -> int | None:
        return self.account.id if self.account else None

    @property
    def role(self) -> Role:
        return self.account.role if self.account else "admin"

    def actor(self, reason: str = "") -> Actor:
        return Actor(self.account.name if self.account else THIS_USER.who, self.via, reason.strip() or None)

    def may(self, role: Role) -> bool:
        return ROLES.index(self.role) >= ROLES.index(role)

    def require(self, role: Role, deed: str) -> None:
        if not self.may(role):
            raise ForbiddenError(f"{deed} is for {ROLE_WORDS[role]}.")

    def require_own(self, case: Case, role: Role, deed: str) -> None:
        """Another's case takes `role`."""
        if not self.may(role) and case.opened_by != self.id:
            self.require(role, f"{deed} another's case")

    def note_results(self, found: Iterable[Appearance]) -> None:
        self.results.update(one.appearance for one in found)


class Visitors:
    def __init__(self, accounts: Accounts, *, shared: bool) -> None:
        self._accounts, self._closed = accounts, shared or accounts.exist()
        self._results: dict[int | None, set[int]] = defaultdict(set)

    def identify(self, request: Request) -> Visitor | None:
        """None if they must log in. Once there has been an account, removing the last one does not open the page."""
        self._closed = self._closed or self._accounts.exist()
        if not self._closed:
            return Visitor(None, via(request), self._results[None])
        account = self._accounts.logged_in(token_of(request))
        return Visitor(account, via(request), self._results[account.id]) if account else None


def cookie_name(request: Request) -> str:
    """With the prefix, a browser takes it from this host only, and only over TLS."""
    return "__Host-mos-login" if request.scope["scheme"] == "https" else "mos-login"


def token_of(request: Request) -> str:
    return request.cookies.get(cookie_name(request), "")


def via(request: Request) -> str:
    return f"page, from {request.client.host}" if request.client else "page"
