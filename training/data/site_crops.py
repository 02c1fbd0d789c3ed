"""The people of a site, as crops with a camera and no identity."""

import logging
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from index.store import Store
from mos_model.command import Device, printable
from mos_model.errors import MosError
from training.data.recognise import find_data
from training.data.records import UNKNOWN, Crop

FEWEST_CROPS, MOST_CROPS = 4, 40_000
STORED_CROPS = """
    SELECT c.rowid FROM crops c JOIN appearances a ON a.id = appearance WHERE NOT rejected ORDER BY appearance, rank
"""
ONE_CROP = """
    SELECT jpeg, camera FROM crops c JOIN appearances a ON a.id = appearance JOIN files f ON f.id = file
    WHERE c.rowid = ?
"""

log = logging.getLogger(__name__)


def training_split(site: Path) -> list[Crop] | None:
    """What a recognised data set lends. None for anything else."""
    if not (data := find_data(site)):
        return None
    cameras: dict[tuple[int, int], int] = {}
    crops = [
        replace(crop, person=UNKNOWN, camera=cameras.setdefault((number, crop.camera), len(cameras)))
        for number, part in enumerate(data)
        for crop in part.train
    ]
    if len(crops) < FEWEST_CROPS:
        raise MosError(f"{site} is a data set without training crops to lend. Name another site.")
    return crops[:: _stride(len(crops))]


class _TimeIsUpError(Exception):
    pass


def find_people(gallery: Path, index: Path, model: Path, crops: bool, device: Device, deadline: float) -> None:
    """Index a gallery, until `deadline` on the monotonic clock at the latest."""
    from index.builder import Progress, build_index  # only footage needs PyAV

    problems: dict[str, str] = {}

    def watch(progress: Progress) -> None:
        problems.update(progress.problems)
        if time.monotonic() > deadline and progress.appearances >= FEWEST_CROPS:
            raise _TimeIsUpError

    log.info("Finding the people in %s.", printable(str(gallery)))
    with suppress(_TimeIsUpError):
        build_index(gallery, index, model=model, crops=crops, device=device, on_progress=watch)
    for path, cause in sorted(problems.items()):
        log.info(printable(f"Cannot read {path}: {cause}."))


def indexed_crops(store: Store) -> list[Crop]:
    """Those that an index keeps of each appearance."""
    with store.reading() as db:
        ids = db.execute(STORED_CROPS).fetchall()
        rows = [db.execute(ONE_CROP, tuple(one)).fetchone() for one in ids[:: _stride(len(ids))]]
    if len(rows) < FEWEST_CROPS:
        gallery = store.meta()["gallery"]
        raise MosError(f"Too few people were found in {gallery}. Add footage, or --crops if each picture is a person.")
    cameras = {name: number for number, name in enumerate(sorted({row["camera"] for row in rows}))}
    return [Crop(row["jpeg"], UNKNOWN, cameras[row["camera"]]) for row in rows]


def _stride(count: int) -> int:
    """A large site is thinned evenly, since adaptation keeps a row of memory for each crop."""
    return max(-(-count // MOST_CROPS), 1)
