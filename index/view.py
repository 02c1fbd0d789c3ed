"""Keeping what a reader holds in memory in step with the index and the site's settings."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from export.manifest import Manifest
from index.answers import Filters
from index.catalogue import Catalogue
from index.coverage import Files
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

    def __init__(self, store: Store, manifest: Manifest, device: Device) -> None:
        self._store, self._manifest, self._device = store, manifest, device
        self._lock = threading.Lock()
        self._settings: bytes | None = None
        self._files: tuple[int, Files] | None = None
        self._catalogue: tuple[int, int, Catalogue] | None = None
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
        rewrites, revision, catalogue = self._catalogue or (None, None, None)
        self._catalogue = None  # if reading fails half-way, start afresh
        if catalogue is None or rewrites != self.meta["rewrites"]:
            revision, catalogue = None, Catalogue(self._manifest, self._device)
        if revision != self.meta["revision"]:
            catalogue.catch_up(self.db)
        self._catalogue = self.meta["rewrites"], self.meta["revision"], catalogue
        catalogue.place(self.site)
        return catalogue

    def scope(self, filters: Filters) -> Scope:
        scope = resolve(filters, self.site, self.files.cameras, self.files.last_day)
        if self.site.keep_days is None:
            return scope
        return replace(scope, cutoff=cutoff_of(self.site), held=tuple(held_hits(self.db)))
