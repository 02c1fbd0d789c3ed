"""Sampling a gallery through its index, which spares the decoding and the proposer."""

import sqlite3
from datetime import datetime

import numpy as np

from index.adaptations import Erased
from index.erasures import Erasure
from index.gallery import GalleryFile
from index.parts import IGNORED_SHARE
from index.records import box_of, seen_beside
from index.sightings import SURE
from index.site import Site
from index.store import Connection, Store
from mos_model import boxes
from training.site.sample import FEWEST_SIGHTINGS, NO_BOX, Finding, Sample, Seen, spread

APPEARANCES = "appearances a JOIN files f ON f.id = file"


def find_indexed(store: Store, erased: Erased, sample: Sample) -> Finding:
    """Rejected appearances too, since the detection mixture may have been wrong."""
    site, numbers, erasures = Site.load(store.folder), dict[int, int](), dict[int, list[Erasure]]()
    whole = store.meta()["crops"]
    with store.reading() as db:
        for appearance in _in_order(db):
            if (part := f"/{appearance}") in sample.visited:
                continue
            row = db.execute(f"SELECT * FROM {APPEARANCES} WHERE a.id = ?", (appearance,)).fetchone()
            if row["file"] not in erasures:
                file = GalleryFile(row["path"], row["size"], row["mtime_ns"], bool(row["recording"]))
                recorded = row["recorded"] and datetime.fromisoformat(row["recorded"])
                erasures[row["file"]] = erased.of(file, recorded, row["duration_s"], digest=row["sha256"])
            if not _is_ignored(row, site) and (seen := _seen(db, row, appearance, erasures[row["file"]])):
                numbers[appearance] = number = len(sample.seen)
                sample.add(part, {appearance: seen._replace(box=NO_BOX) if whole else seen})
                sample.strangers += [(numbers[a], number) for a in seen_beside(db, [appearance]) if a in numbers]
            yield


def _in_order(db: Connection) -> list[int]:
    cameras: dict[str, int] = {}
    rows = db.execute(f"SELECT a.id, camera, clock + start_s FROM {APPEARANCES} ORDER BY a.id")
    numbered = ((number, cameras.setdefault(camera, len(cameras)), time) for number, camera, time in rows)
    columns = np.fromiter(numbered, [("id", int), ("camera", int), ("time", float)])
    return columns["id"][spread(columns["camera"], columns["time"])].tolist()


def _is_ignored(row: sqlite3.Row, site: Site) -> bool:
    reach = np.array([[row[f"reach_{edge}"] for edge in ("x1", "y1", "x2", "y2")]])
    return bool(boxes.covered(reach, site.camera(row["camera"]).ignore).max(initial=0) >= IGNORED_SHARE)


def _seen(db: Connection, row: sqlite3.Row, appearance: int, erasures: list[Erasure]) -> Seen | None:
    track = db.execute("SELECT * FROM sightings WHERE appearance = ? ORDER BY offset_s", (appearance,)).fetchall()
    if any(erasure.covers([s["offset_s"] for s in track], [box_of(s) for s in track]) for erasure in erasures):
        return None
    return Seen(
        [jpeg for (jpeg,) in db.execute("SELECT jpeg FROM crops WHERE appearance = ? ORDER BY rank", (appearance,))],
        row["camera"],
        row["clock"] + row["offset_s"],
        dated=bool(row["recording"]) or row["clock_source"] != "modified",
        moving=len(track) >= FEWEST_SIGHTINGS and not row["still"],
        sure=max(sighting["confidence"] for sighting in track) >= SURE,
        box=box_of(row),
    )
