"""The few rows of an index that a worker needs, since SQLite cannot be shared between machines."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from index.site import Site
from index.store import Connection

Tables = dict[str, list[dict[str, Any]]]
"""Rows, by their table's name."""


def erasure_tables(db: Connection) -> Tables:
    """What `index.barring` reads beside a file's own row."""
    names = "forgotten_contents", "forgotten_periods"
    return {name: [dict(row) for row in db.execute(f"SELECT * FROM {name}")] for name in names}


class Excerpt:
    """An indexer's `Records`, in memory. They may be out of date: the writer applies the erasures again."""

    def __init__(self, meta: dict[str, Any], site: Site) -> None:
        self.meta, self.site, self._lock = meta, site, threading.Lock()
        self._db = sqlite3.connect(":memory:", check_same_thread=False)
        self._db.row_factory = sqlite3.Row
        self._db.executescript(Path(__file__).with_name("schema.sql").read_text())

    def fill(self, tables: Tables) -> None:
        """Replace the rows of these tables."""
        with self._lock, self._db as db:
            for name, rows in tables.items():
                db.execute(f"DELETE FROM {name}")
                for row in rows:
                    db.execute(f"INSERT INTO {name} ({', '.join(row)}) VALUES (:{', :'.join(row)})", row)

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self._lock:
            yield self._db
