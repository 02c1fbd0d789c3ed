"""Where a run's sample comes from: a data set, an index or the footage itself."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from tqdm import tqdm

from export.eager import eager_bundle
from index.crops import stored_crop
from index.store import DATABASE_NAME, Store
from mos_model.command import Device, printable
from mos_model.errors import MosError
from training.data.records import Crop, load
from training.data.site_crops import training_split
from training.loop import SAVE_EVERY_S
from training.site.sample import MOST_CROPS, Finding, Sample, Seen, spread

if TYPE_CHECKING:
    from index.gallery import GalleryFile

FINDING_SHARE, MOST_FINDING_SHARE = 0.3, 0.7
"""Of the time that is left. The second applies while there are fewer crops than the following."""
ENOUGH_CROPS = 60

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Origin:
    site: Path
    index: Path
    crops: bool
    lent: list[Crop] | None = None
    store: Store | None = None
    files: list["GalleryFile"] | None = None
    """One of the three is there."""

    @classmethod
    def of(cls, site: Path, index: Path, crops: bool, out: Path) -> "Origin":
        """It writes nothing. The index serves if it is this site's and holds anybody."""
        if (store := index_of(site, index)) and ((whole := store.meta()["crops"]) or not crops):
            with store.reading() as db:
                if db.execute("SELECT 1 FROM appearances").fetchone():
                    return cls(site, index, whole, store=store)
        if lent := training_split(site):
            return cls(site, index, True, lent=lent)
        from index.gallery import scan  # a data set needs neither PyAV nor time zones

        if not (files := scan(site, out).files):
            raise MosError(f"{site} holds no pictures or recordings. Name the folder of the site's footage.")
        return cls(site, index, crops, files=files)

    def fill(self, sample: Sample, model: Path, device: Device, end: float, save: Callable[[], None]) -> None:
        """`end` is the run's deadline. `save` is called now and then, and when the user stops it."""
        started = saved = time.monotonic()

        def is_late() -> bool:
            share = FINDING_SHARE if sample.size >= ENOUGH_CROPS else MOST_FINDING_SHARE
            return time.monotonic() > started + share * (end - started)

        with tqdm(initial=sample.size, unit=" crops", desc="Finding people", mininterval=1) as bar:
            try:
                for _ in self._finding(sample, model, device, is_late):
                    bar.update(sample.size - bar.n)
                    if sample.size >= MOST_CROPS or is_late():
                        break
                    if time.monotonic() - saved > SAVE_EVERY_S:
                        save()
                        saved = time.monotonic()
            finally:
                if sample.seen:
                    save()

    def _finding(self, sample: Sample, model: Path, device: Device, is_late: Callable[[], bool]) -> Finding:
        if self.lent:
            return _find_lent(self.lent, sample)
        from index.adaptations import Erased
        from training.site.footage import Footage
        from training.site.indexed import find_indexed

        erased = Erased(self.site, self.index)
        if self.store:
            log.info("Taking the people from the index %s.", printable(str(self.index)))
            return find_indexed(self.store, erased, sample)
        bundle = None if self.crops else eager_bundle(model, device)
        return Footage(self.site, bundle, erased, sample, is_late).find(self.files or [])


def index_of(site: Path, index: Path) -> Store | None:
    """The index in that folder, if there is one and it is the site's."""
    if (index / DATABASE_NAME).exists() and Path((store := Store(index)).meta()["gallery"]) == site.resolve():
        return store
    return None


def _find_lent(crops: list[Crop], sample: Sample) -> Finding:
    for row in spread(np.array([crop.camera for crop in crops]), np.zeros(len(crops))).tolist():
        if str(row) not in sample.visited:
            sample.add(str(row), {0: Seen([stored_crop(load(crops[row].source))], str(crops[row].camera + 1))})
            yield
