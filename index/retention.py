"""The site's age limit: from when age counts, and what is past the limit while it still waits to be erased."""

import math
import sqlite3
import time
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

import numpy as np

from index.marks import confirmed_in
from index.records import file_starts
from index.site import Site
from index.store import AMONG, Connection, listed

DAY_S = 86400
EARLIEST = datetime(2005, 1, 1, tzinfo=UTC).timestamp()
"""An earlier time is from a recorder whose clock was reset."""
CLOCKS = "camera, clock, clock_local, clock_source, first_seen"
"""The columns of a file that `file_ages` reads."""


def cutoff_of(site: Site) -> float:
    """What is from before this POSIX time has expired. It moves by the minute, so that answers hold still."""
    return -math.inf if site.keep_days is None else math.ceil(time.time() / 60) * 60 - site.keep_days * DAY_S


def is_plausible(starts: np.ndarray, first_seen: np.ndarray) -> np.ndarray:
    return (starts >= EARLIEST) & (starts <= first_seen + DAY_S)


def aged_from(starts: np.ndarray, guessed: np.ndarray, first_seen: np.ndarray) -> np.ndarray:
    """The POSIX times at which files are taken to start, for the age limit."""
    return np.where(is_plausible(starts, first_seen) & ~guessed, starts, first_seen)


def file_ages(rows: Sequence[sqlite3.Row], site: Site) -> list[float]:
    """`aged_from`, for rows with `CLOCKS`."""
    guessed = np.array([row["clock_source"] == "modified" for row in rows], bool)
    return aged_from(np.array(file_starts(rows, site)), guessed, np.array([row["first_seen"] for row in rows])).tolist()


def held_hits(db: Connection) -> set[int]:
    return {
        hit for (case,) in db.execute("SELECT id FROM cases WHERE held").fetchall() for hit in confirmed_in(db, case)
    }


def overdue(db: Connection, site: Site, appearances: Iterable[int] | None = None) -> set[int]:
    """Those of these appearances, or of all, that are past the limit and not held."""
    if site.keep_days is None:
        return set()
    every = f"SELECT a.id, end_s AS offset_s, {CLOCKS} FROM appearances a JOIN files f ON f.id = file"
    rows = db.execute(every) if appearances is None else db.execute(f"{every} WHERE a.id {AMONG}", listed(appearances))
    return (past := _past(rows.fetchall(), site)) and past - held_hits(db)


def overdue_pictures(db: Connection, site: Site, cases: Iterable[int]) -> set[int]:
    """An upload's age counts from when it was added. A copy of a hit's crop is as old as the hit."""
    if site.keep_days is None:
        return set()
    unheld, among = f"owner {AMONG} AND owner NOT IN (SELECT id FROM cases WHERE held)", listed(cases)
    copies = db.execute(
        f"SELECT c.id, offset_s, {CLOCKS} FROM case_crops c JOIN files f ON f.id = file WHERE {unheld}", among
    )
    old = db.execute(f"SELECT id FROM case_crops WHERE {unheld} AND added < ?", (*among, cutoff_of(site)))
    return _past(copies.fetchall(), site) | {row["id"] for row in old}


def _past(rows: Sequence[sqlite3.Row], site: Site) -> set[int]:
    cutoff = cutoff_of(site)
    return {row["id"] for row, age in zip(rows, file_ages(rows, site), strict=True) if age + row["offset_s"] < cutoff}
