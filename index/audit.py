"""The audit log: who did what to an index, and when. Each entry's hash covers the entry before it."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from sqlite3 import connect
from typing import TYPE_CHECKING, Any

from index.actors import Actor
from index.answers import Filters, Query
from index.database import Database, explained
from mos_model.errors import MosError

if TYPE_CHECKING:
    from index.cases import Case

LOG_NAME = "audit.sqlite"
FIRST_ACTION = "index created"
ORIGIN = "0" * 64
SETUP = """
    PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
    CREATE TABLE IF NOT EXISTS entries (number INTEGER PRIMARY KEY, entry TEXT NOT NULL, hash TEXT NOT NULL);
    -- The latest entry's number and hash. New entries follow on from this, so cutting off the end leaves a hole.
    CREATE TABLE IF NOT EXISTS head (one INTEGER PRIMARY KEY, number INTEGER NOT NULL, hash TEXT NOT NULL);
    CREATE TRIGGER IF NOT EXISTS no_edit BEFORE UPDATE ON entries BEGIN SELECT RAISE(ABORT, 'append only'); END;
    CREATE TRIGGER IF NOT EXISTS no_removal BEFORE DELETE ON entries BEGIN SELECT RAISE(ABORT, 'append only'); END;
"""
FIELDS = ("number", "time", "who", "via", "action", "case", "reason", "details", "previous", "hash")


@dataclass(frozen=True)
class Verification:
    entries: int
    """Those that are sound, from the first on."""
    head: str
    """The hash of the last of them."""
    problem: str | None


class AuditLog:
    """A file of its own, so that a search never waits for a build."""

    def __init__(self, folder: Path) -> None:
        self._database = Database(folder, LOG_NAME, SETUP)

    def record(self, by: Actor, action: str, case: "Case | None" = None, /, **details: object) -> None:
        """Call it before the deed, or before its answer is given: what cannot be recorded is then not done."""
        about = {"who": by.who, "via": by.via, "action": action, "case": case and case.name, "reason": by.reason}
        details = ({"case_number": case.id} if case else {}) | details
        with self._database.writing() as db:
            number, previous = db.execute("SELECT number + 1, hash FROM head").fetchone() or (1, ORIGIN)
            time = datetime.now(UTC).isoformat(timespec="milliseconds")
            text = json.dumps({"number": number, "time": time, **about, "details": details, "previous": previous})
            if not db.execute("INSERT OR IGNORE INTO entries VALUES (?, ?, ?)", (number, text, _hash(text))).rowcount:
                raise MosError("The audit log has been tampered with. Run `python -m index.manage audit verify`.")
            db.execute("INSERT OR REPLACE INTO head VALUES (1, ?, ?)", (number, _hash(text)))

    def record_search(self, by: Actor, query: Query, filters: Filters, case: "Case | None" = None) -> None:
        asked = [[hashlib.sha256(crop).hexdigest() for crop in query.crops], query.confirmed, query.rejected]
        self.record(by, "search", case, query=_hash(json.dumps(asked)), **filter_details(filters))

    def entries(self) -> Iterator[dict[str, Any]]:
        """In order, with `FIELDS`. Of one that cannot be read, the text is given as its details."""
        with self._database.reading() as db:
            for number, text, digest in db.execute("SELECT * FROM entries ORDER BY number"):
                yield {name: _parsed(text).get(name) for name in FIELDS} | {"number": number, "hash": digest}

    def verify(self, kept_head: str | None = None) -> Verification:
        """`kept_head` is an earlier head. Only that shows up a log that was written anew, with all its hashes."""
        count, head, kept_found = 0, ORIGIN, kept_head is None
        with self._database.reading() as db:
            for number, text, digest in db.execute("SELECT * FROM entries ORDER BY number"):
                entry = _parsed(text)
                if number != count + 1:
                    return Verification(count, head, f"Entry {count + 1} was removed.")
                if _hash(str(text)) != digest:
                    return Verification(count, head, f"Entry {number} was edited.")
                if (entry.get("number"), entry.get("previous")) != (number, head):
                    return Verification(count, head, f"Entry {number} does not follow from the one before it.")
                if number == 1 and entry.get("action") != FIRST_ACTION:
                    break
                count, head, kept_found = number, digest, kept_found or digest == kept_head
            noted = db.execute("SELECT number, hash FROM head").fetchone()
        if not count:
            return Verification(count, head, "The log does not start with the index: an earlier log was removed.")
        if noted is None or tuple(noted) != (count, head):
            return Verification(count, head, f"The log's end, from entry {count} on, was removed or changed.")
        if not kept_found:
            return Verification(count, head, "No entry has the head that was kept: the log was cut or written anew.")
        return Verification(count, head, None)

    def copy_to(self, folder: Path) -> None:
        with self._database.reading() as db, explained(folder), closing(connect(folder / LOG_NAME)) as copy:
            db.backup(copy)


def filter_details(filters: Filters) -> dict[str, object]:
    """As they were given."""
    times = {"after": filters.after, "before": filters.before}
    return {"cameras": filters.cameras} | {name: str(time) if time else None for name, time in times.items()}


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _parsed(text: str) -> dict[str, Any]:
    try:
        return dict(json.loads(text))
    except (ValueError, TypeError):
        return {"details": str(text)}
