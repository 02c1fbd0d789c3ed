"""Transactions on one SQLite file of an index's folder."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from mos_model.errors import MosError

BUSY_WAIT_S = 30

Connection = sqlite3.Connection


class Database:
    """Safe to share between threads, each of which gets a connection of its own, prepared by the script `setup`."""

    def __init__(self, folder: Path, name: str, setup: str) -> None:
        self.folder, self._name, self._setup, self._local = folder, name, setup, threading.local()

    def reading(self) -> AbstractContextManager[Connection]:
        """One consistent view, whatever others commit meanwhile."""
        return self._transaction("BEGIN")

    def writing(self) -> AbstractContextManager[Connection]:
        """All of the block's changes, or none."""
        return self._transaction("BEGIN IMMEDIATE")

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        with explained(self.folder), self._connection() as db:
            self._begin(db, begin)
            yield db

    def _begin(self, db: Connection, begin: str) -> None:
        db.execute(begin)

    def _connection(self) -> Connection:
        if not hasattr(self._local, "db"):
            db = sqlite3.connect(self.folder.absolute() / self._name, BUSY_WAIT_S, isolation_level=None)
            db.row_factory = sqlite3.Row
            db.executescript(self._setup)
            self._local.db = db
        return self._local.db


@contextmanager
def explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        if type(error) not in (sqlite3.DatabaseError, sqlite3.OperationalError):
            raise
        raise MosError(f"Cannot use the index {folder}: {error}. Check the disk and the folder.") from error
