"""A large index's appearances in runs of ids, each kept as two blobs that a search reads in place of its rows.

They are derived. A trigger drops a segment in the transaction that changes any of its rows, whatever program does that,
so none is ever stale and an erasure reaches them. One that is missing only makes opening slower.
"""

import zlib
from collections.abc import Iterator

import numpy as np

from index.records import vectors_from
from index.store import Connection

IDS = 16_384
MOST_EXACT = 131_072
"""An index with more appearances has segments."""
ROW = np.dtype([("id", "<i8"), ("file", "<i4"), ("start_s", "<f8"), ("end_s", "<f8"), ("reach", "<f4", 4)])
TABLE = """CREATE TABLE IF NOT EXISTS segments (
    stamp INTEGER PRIMARY KEY AUTOINCREMENT,
    number INTEGER NOT NULL UNIQUE,
    checksum INTEGER NOT NULL,
    rows BLOB NOT NULL,
    codes BLOB NOT NULL
)"""
TRIGGER = """CREATE TRIGGER IF NOT EXISTS segments_after_{0} AFTER {0} ON appearances
             BEGIN DELETE FROM segments WHERE number = {1}.id / {2}; END"""


def first_loose(db: Connection) -> int:
    """Ids from this one on are in no segment: all of a small index's, and else the run that is still filling."""
    large = "EXISTS (SELECT 1 FROM appearances LIMIT 1 OFFSET ?)"
    last = db.execute(f"SELECT (SELECT max(id) FROM appearances) WHERE {large}", (MOST_EXACT,)).fetchone()
    return last[0] // IDS * IDS if last else 0


def stamps(db: Connection) -> dict[int, int | None]:
    """By number, in order, the segments that the index should have. A stamp is never used twice; None is missing."""
    stored = dict(db.execute("SELECT number, stamp FROM segments").fetchall()) if _has_table(db) else {}
    return {number: stored.get(number) for number in _numbers(db, first_loose(db))}


def _numbers(db: Connection, end: int) -> Iterator[int]:
    start = 0
    while found := db.execute("SELECT min(id) FROM appearances WHERE id >= ? AND id < ?", (start, end)).fetchone()[0]:
        yield found // IDS
        start = (found // IDS + 1) * IDS


def read_rows(db: Connection, start: int, end: float, dimensions: int) -> tuple[np.ndarray, np.ndarray]:
    """The searchable appearances in a range of ids, as `ROW`s and raw vectors."""
    cursor = db.cursor()
    cursor.row_factory = None
    found = cursor.execute(
        """SELECT id, file, start_s, end_s, reach_x1, reach_y1, reach_x2, reach_y2, vector FROM appearances
           WHERE id >= ? AND id < ? AND NOT rejected ORDER BY id""",
        (start, end),
    ).fetchall()
    rows = np.array([(*row[:4], row[4:8]) for row in found], ROW)
    return rows, vectors_from([row[8] for row in found], dimensions)


def read_unstored(db: Connection, number: int, dimensions: int) -> tuple[np.ndarray, np.ndarray]:
    return read_rows(db, number * IDS, (number + 1) * IDS, dimensions)


def read_blob(db: Connection, column: str, stamp: int) -> bytes:
    with db.blobopen("segments", column, stamp, readonly=True) as blob:
        return blob.read()


def store_segment(db: Connection, number: int, rows: np.ndarray, codes: np.ndarray) -> None:
    db.execute(TABLE)
    for event, row in (("insert", "new"), ("update", "old"), ("delete", "old")):
        db.execute(TRIGGER.format(event, row, IDS))
    blobs = rows.tobytes(), codes.tobytes()
    db.execute("INSERT OR IGNORE INTO segments VALUES (NULL, ?, ?, ?, ?)", (number, _checksum(*blobs), *blobs))


def broken_segments(db: Connection) -> list[int]:
    """The stamps of those whose bytes are not as they were written."""
    rows = db.execute("SELECT stamp, checksum, rows, codes FROM segments") if _has_table(db) else ()
    return [stamp for stamp, checksum, *blobs in rows if _checksum(*blobs) != checksum]


def _checksum(rows: bytes, codes: bytes) -> int:
    return zlib.crc32(codes, zlib.crc32(rows))


def _has_table(db: Connection) -> bool:
    return bool(db.execute("SELECT 1 FROM sqlite_schema WHERE name = 'segments'").fetchone())
