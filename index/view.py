"""Keeping what a reader holds in memory in step with the index and the site's settings."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from export.bundle import Bundle
from index.answers import Filters
from index.catalogue import Catalogue
from index.coverage import Files
from index.models import own_copy
from index.opening import model_folder
from index.retention import cutoff_of, held_hits
from index.scope import Scope, resolve
from index.site import SETTINGS_NAME, Site
from index.store import Connection, Store, get_meta
from mos_model.command import Device

log = logging.getLogger(__name__)


class View:
    """Each part is read when it is first needed, and again when it is stale. Use it inside `current` only."""

    db: Connection
    site: Site

    def __init__(self, store: Store, model: Path | None, device: Device) -> None:
        self._store, self._device = store, device
        self._bundle = Bundle.open(model_folder(store, model), device)
        self._lock = threading.Lock()
        self._settings: bytes | None = None
        self._files: tuple[int, Files] | None = None
        self._catalogue: Catalogue | None = None
        self.site = Site.load(store.folder)

    @contextmanager
    def current(self) -> Iterator["View"]:
        """One consistent state, for one thread at a time."""
        with self._lock, self._store.reading() as self.db:
            self.meta = get_meta(self.db)
            path = self._store.folder / SETTINGS_NAME
            if (settings := path.read_bytes() if path.exists() else None) != self._settings:
                self.site, self._settings = Site.load(self._store.folder), settings
            yield self

    @property
    def bundle(self) -> Bundle:
        """The model that made the vectors, which a switch may have changed."""
        if self._bundle.manifest.fingerprint != self.meta["fingerprint"]:
            self._bundle = Bundle.open(own_copy(self._store.folder, self.meta), self._device)
        return self._bundle

    @property
    def gallery(self) -> Path:
        return Path(self.meta["gallery"])

    @property
    def files(self) -> Files:
        revision, files = self._files or (0, None)
        self._files = None  # if reading fails half-way, start afresh
        if files is not None and revision != self.meta["revision"]:
            self._read_files(files, revision)
            if len(files) != self.db.execute("SELECT count(*) FROM files").fetchone()[0]:  # some were deleted
                files = None
        if files is None or files.site is not self.site:
            self._read_files(files := Files(self.site), 0)
            for line in self.site.unused(files.cameras):
                log.warning("%s", line)
        self._files = self.meta["revision"], files
        return files

    def _read_files(self, files: Files, since: int) -> None:
        rows = self.db.execute("SELECT * FROM files WHERE revision >= ?", (since,)).fetchall()
        files.take_in(rows, self.meta["problems"])

    @property
    def catalogue(self) -> Catalogue:
        catalogue, self._catalogue = self._catalogue, None  # if reading fails half-way, start afresh
        if catalogue is None or catalogue.manifest is not self.bundle.manifest:
            catalogue = Catalogue(self.bundle.manifest, self._device)
        catalogue.catch_up(self.db, self.meta, self.site)
        self._catalogue = catalogue
        return catalogue

    def scope(self, filters: Filters) -> Scope:
        scope = resolve(filters, self.site, self.files.cameras, self.files.last_day)
        if self.site.keep_days is None:
            return scope
        return replace(scope, cutoff=cutoff_of(self.site), held=tuple(held_hits(self.db)))
