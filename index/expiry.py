"""Erasing what is past the site's age limit."""

import logging
import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from index.actors import THIS_USER, Actor
from index.adaptations import note_index
from index.erasing import Receipt, Selection, add_copies, erase, receipt_of, record, wipe
from index.erasures import Erasure, expired_until, read_erasures
from index.marks import confirmed_in
from index.printing import counted
from index.retention import CLOCKS, DAY_S, cutoff_of, file_ages, overdue_pictures
from index.scratch import clear_scratch
from index.site import Site
from index.store import AMONG, DEFAULT_INDEX, Connection, Store, listed
from mos_model.errors import MosError

SWEEP_EVERY_S = DAY_S
"""For a program that keeps running. Each sweep that erases writes the whole database anew."""
ABANDONED_S = 3600
AGE_LIMIT = Actor(via="age limit")

log = logging.getLogger(__name__)


def expire_index(
    index: str | Path = DEFAULT_INDEX, *, days: float | None = None, delete: bool = False, by: Actor = THIS_USER
) -> Receipt:
    """Without `delete`, only say what would go. `days` stands in for the site's limit. It may run during a build."""
    if days is not None and not 0 < days < math.inf:
        raise MosError("--days must be a number above zero.")
    store = Store(Path(index))
    site = Site.load(store.folder)
    receipt = _expire(store, replace(site, keep_days=days or site.keep_days), delete, by)
    if delete:
        wipe(store)
    return receipt


def sweep(store: Store, site: Site) -> None:
    """Apply the limit, and finish an erasure that was stopped. A wipe that has to wait holds up no other work."""
    if gone := _expire(store, site, True, AGE_LIMIT).appearances:
        log.info("Erased %s past the age limit of %g days.", counted(gone, "appearance"), site.keep_days)
    try:
        wipe(store)
    except MosError as error:
        log.warning("%s", error)


@contextmanager
def sweeping(index: Path) -> Iterator[None]:
    """Sweep now, and then in the background for as long as the block lasts."""
    store, stop = Store(index), threading.Event()

    def repeat() -> None:
        while not stop.wait(SWEEP_EVERY_S):
            try:
                sweep(store, Site.load(index))
            except (MosError, OSError) as error:
                log.warning("What is past the age limit could not be erased: %s", error)

    sweep(store, Site.load(index))
    (thread := threading.Thread(target=repeat, daemon=True)).start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def _expire(store: Store, site: Site, delete: bool, by: Actor) -> Receipt:
    with store.writing() if delete and site.keep_days else store.reading() as db:
        chosen, held = _select(db, site) if site.keep_days else (Selection(), set())
        receipt = receipt_of(store, db, chosen, held, set(), delete)
        if delete and (receipt.files or chosen.marks or chosen.pictures or chosen.cases):
            record(store, by, "expire", receipt, keep_days=site.keep_days)
            erase(db, chosen)
    if delete and site.keep_days:
        note_index(store)
    if delete:
        clear_scratch(store.folder, ABANDONED_S)
    return receipt


def _select(db: Connection, site: Site) -> tuple[Selection, set[int]]:
    """Also the cases whose hold keeps a hit."""
    chosen, cutoff = Selection(), cutoff_of(site)
    rows = db.execute(f"SELECT id, duration_s, complete, erased, {CLOCKS} FROM files WHERE sha256 NOT NULL").fetchall()
    for row, age in zip(rows, file_ages(rows, site), strict=True):
        if age < cutoff:
            until_s = expired_until(read_erasures(row["erased"]))
            settled = row["complete"] and until_s > row["duration_s"]
            chosen.erasures[row["id"]] = [Erasure("expired", 0, until_s if settled else cutoff - age)]
    candidates = db.execute(f"SELECT id, file, end_s FROM appearances WHERE file {AMONG}", listed(chosen.erasures))
    past = {number for number, file, end_s in candidates if end_s < expired_until(chosen.erasures[file])}

    cases = db.execute("SELECT id, held, opened FROM cases").fetchall()
    kept = {case["id"]: confirmed_in(db, case["id"]) & past for case in cases if case["held"]}
    chosen.appearances = past.difference(*kept.values())
    chosen.pictures = overdue_pictures(db, site, [case["id"] for case in cases])
    add_copies(db, chosen, spared=set(kept))
    left = db.execute(
        f"SELECT owner FROM marks WHERE id NOT {AMONG} UNION SELECT owner FROM case_crops WHERE id NOT {AMONG}",
        (*listed(chosen.marks), *listed(chosen.pictures)),
    )
    old = {case["id"] for case in cases if case["opened"] < cutoff and not case["held"]}
    chosen.cases = old - {row["owner"] for row in left}
    return chosen, {case for case, hits in kept.items() if hits}
