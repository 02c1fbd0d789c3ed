"""What a build must leave out of a file: whatever has expired or was forgotten."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from index.erasures import Erasure, read_erasures, stored_erasures
from index.records import file_starts
from index.retention import cutoff_of, file_ages, is_plausible
from index.site import Site
from index.store import Connection


def barred_columns(db: Connection, site: Site, file: int, columns: dict[str, Any], *, grown: bool) -> dict[str, Any]:
    """`first_seen` and `erased`, for a file that is about to get `columns`. `grown` says that it starts as it did.

    Call it in the transaction that writes the rows, so that an erasure made during the work on the file is heeded.
    """
    row = db.execute("SELECT * FROM files WHERE id = ?", (file,)).fetchone()
    changed = row["sha256"] != columns["sha256"]
    same_moment = columns["clock_source"] != "modified" and columns["clock"] == row["clock"]  # as after a new header
    overwritten = changed and row["sha256"] and not (grown or same_moment)
    new: Any = {"searched_s": 0} | columns | {"first_seen": time.time() if overwritten else row["first_seen"]}
    erasures = [] if overwritten else read_erasures(row["erased"])
    if changed:
        erasures += forgotten_of(db, new["sha256"])
    erasures += barred_by_time(db, site, new)
    return {"first_seen": new["first_seen"], "erased": stored_erasures(erasures)}


def barred_by_time(db: Connection, site: Site, new: Any) -> list[Erasure]:
    """What the forgotten periods and the age limit take of a file with these columns."""
    erasures = []
    if periods := db.execute("SELECT * FROM forgotten_periods WHERE camera ISNULL OR camera = :camera", new).fetchall():
        (start,) = file_starts([new], site)
        if is_plausible(np.array(start), new["first_seen"]):  # else all that a reset recorder ever writes would be lost
            erasures += [found for p in periods if (found := forgotten_period(new, start, p["start"], p["end"]))]
    if site.keep_days is not None:
        erasures.append(Erasure("expired", 0, cutoff_of(site) - file_ages([new], site)[0]))
    return erasures


def forgotten_period(row: Any, start: float, after: float, before: float) -> Erasure | None:
    """The part of a file that lies in a period, if any. All three are POSIX times."""
    if before < start or after > start + max(row["duration_s"], row["searched_s"]):
        return None
    return Erasure("forgotten", max(after - start, 0), before - start)


def bar_content(db: Connection, sha256: str, erasures: Sequence[Erasure]) -> None:
    """So that what was erased stays so in a later copy of the file, and after a `prune`."""
    if erasures:
        merged = stored_erasures([*forgotten_of(db, sha256), *erasures])
        db.execute("INSERT OR REPLACE INTO forgotten_contents VALUES (?, ?)", (sha256, merged))


def forgotten_of(db: Connection, sha256: str) -> list[Erasure]:
    row = db.execute("SELECT erased FROM forgotten_contents WHERE sha256 = ?", (sha256,)).fetchone()
    return read_erasures(row["erased"]) if row else []
