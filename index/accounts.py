"""The page's accounts and their logins. Neither a password nor a login's token is stored, only its hash."""

import hashlib
import secrets
import time
import unicodedata
from dataclasses import dataclass
from functools import cache
from typing import Literal, get_args

from argon2 import PasswordHasher
from argon2.exceptions import InvalidHashError, VerificationError

from index import limits
from index.actors import THIS_USER, Actor
from index.database import Connection
from index.store import Store
from mos_model.command import printable
from mos_model.errors import MosError

Role = Literal["search", "handover", "admin"]
ROLES: tuple[Role, ...] = get_args(Role)
"""Each allows all that those before it do."""
HASHER = PasswordHasher()


@dataclass(frozen=True)
class Account:
    id: int
    name: str
    role: Role


class Accounts:
    def __init__(self, store: Store) -> None:
        self._store = store

    def all(self) -> dict[Account, int]:
        """With how many logins each has open."""
        logins = "SELECT count(*) FROM logins WHERE account = accounts.id AND expires > ?"
        with self._store.reading() as db:
            rows = db.execute(f"SELECT id, name, role, ({logins}) FROM accounts ORDER BY name", (time.time(),))
            return {Account(*row[:3]): row[3] for row in rows}

    def exist(self) -> bool:
        with self._store.reading() as db:
            return bool(db.execute("SELECT 1 FROM accounts").fetchone())

    def find(self, name: str) -> Account | None:
        with self._store.reading() as db:
            return _find(db, name)

    def named(self, name: str) -> Account:
        if not (account := self.find(name)):
            raise MosError(f"There is no account named {name!r}. `python -m index.manage accounts` lists them.")
        return account

    def add(self, name: str, role: Role, password: str, by: Actor = THIS_USER) -> Account:
        name = _tidy(name)
        if not 0 < len(name) <= limits.ACCOUNT_NAME_LENGTH or printable(name) != name:
            raise MosError(f"An account needs a name of 1 to {limits.ACCOUNT_NAME_LENGTH} printable characters.")
        hashed = _hashed(password)
        with self._store.writing() as db:
            if _find(db, name):
                raise MosError(f"There is already an account named {name!r}. Choose another name.")
            self._store.audit.record(by, "account added", account=name, role=role)
            row = db.execute("INSERT INTO accounts VALUES (NULL, ?, ?, ?) RETURNING id", (name, role, hashed))
            return Account(row.fetchall()[0]["id"], name, role)

    def set_role(self, account: Account, role: Role, by: Actor = THIS_USER) -> None:
        """It applies to the next request of every open login."""
        self._store.audit.record(by, "role changed", account=account.name, role=role)
        with self._store.writing() as db:
            db.execute("UPDATE accounts SET role = ? WHERE id = ?", (role, account.id))

    def set_password(self, account: Account, password: str, by: Actor = THIS_USER) -> None:
        """It ends the account's logins."""
        hashed = _hashed(password)
        self._store.audit.record(by, "password changed", account=account.name)
        with self._store.writing() as db:
            db.execute("UPDATE accounts SET password = ? WHERE id = ?", (hashed, account.id))
            db.execute("DELETE FROM logins WHERE account = ?", (account.id,))

    def revoke(self, account: Account, by: Actor = THIS_USER) -> None:
        self._store.audit.record(by, "logins revoked", account=account.name)
        with self._store.writing() as db:
            db.execute("DELETE FROM logins WHERE account = ?", (account.id,))

    def remove(self, account: Account, by: Actor = THIS_USER) -> None:
        """Its cases stay."""
        self._store.audit.record(by, "account removed", account=account.name)
        with self._store.writing() as db:
            db.execute("DELETE FROM accounts WHERE id = ?", (account.id,))

    def log_in(self, name: str, password: str, via: str) -> str | None:
        """The new login's token; None if the name or the password is wrong, which takes equally long."""
        with self._store.reading() as db:
            row = db.execute("SELECT * FROM accounts WHERE name = ?", (_tidy(name),)).fetchone()
        try:
            HASHER.verify(row["password"] if row else _decoy(), _encoded(password))
        except (VerificationError, InvalidHashError):
            # An unknown name is left out: it may be a password, typed into the wrong field.
            self._store.audit.record(Actor(row["name"] if row else "(unknown name)", via), "login failed")
            return None
        self._store.audit.record(Actor(row["name"], via), "login")
        token, now = secrets.token_urlsafe(), time.time()
        with self._store.writing() as db:
            db.execute("DELETE FROM logins WHERE expires <= ?", (now,))
            db.execute(  # unless the password has changed meanwhile
                "INSERT INTO logins SELECT ?, id, ? FROM accounts WHERE password = ?",
                (_digest(token), now + 3600 * limits.LOGIN_HOURS, row["password"]),
            )
        return token

    def logged_in(self, token: str) -> Account | None:
        login = "SELECT id, name, role FROM logins JOIN accounts ON id = account WHERE token = ? AND expires > ?"
        with self._store.reading() as db:
            row = db.execute(login, (_digest(token), time.time())).fetchone()
        return row and Account(*row)

    def log_out(self, token: str, by: Actor) -> None:
        with self._store.writing() as db:
            db.execute("DELETE FROM logins WHERE token = ?", (_digest(token),))
        self._store.audit.record(by, "logout")


def name_key(name: str) -> str:
    """Equal for all the spellings that name one account."""
    return _tidy(name).lower()


def _tidy(name: str) -> str:
    return " ".join(_encoded(name).decode().split())


def _encoded(text: str) -> bytes:
    """Keyboards differ in how they write an accent."""
    return unicodedata.normalize("NFC", text).encode(errors="replace")


def _find(db: Connection, name: str) -> Account | None:
    row = db.execute("SELECT id, name, role FROM accounts WHERE name = ?", (_tidy(name),)).fetchone()
    return row and Account(*row)


def _hashed(password: str) -> str:
    if not limits.SHORTEST_PASSWORD <= len(password) <= limits.LONGEST_PASSWORD:
        raise MosError(f"A password needs {limits.SHORTEST_PASSWORD} to {limits.LONGEST_PASSWORD} characters.")
    return HASHER.hash(_encoded(password))


@cache
def _decoy() -> str:
    return HASHER.hash(secrets.token_bytes())


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
