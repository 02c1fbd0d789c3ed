"""An open index: everything that the commands and the page ask of it."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime
from functools import lru_cache
from pathlib import Path

import numpy as np

from export.bundle import Bundle
from index import limits
from index.accounts import Accounts
from index.answers import Appearance, Box, Card, Filters, Hit, Query, Sighting, Strength
from index.cards import group
from index.cases import Cases
from index.changes import is_as_indexed
from index.coverage import Coverage
from index.crops import embed_stored, stored_crop
from index.feedback import query_vector
from index.media.isolated import frame_at, read_picture
from index.media.pictures import MediaError
from index.queries import Picture, load_picture, people_in, person_pixels
from index.records import appearance_fields, read_sightings, seen_beside, stored_vectors
from index.retention import overdue
from index.route import Route
from index.scope import instant
from index.shortlist import ranked
from index.status import Status, read_status
from index.store import DEFAULT_INDEX, Store
from index.view import View
from mos_model.command import Device
from mos_model.errors import MosError

STRONG_CHANCE, POSSIBLE_CHANCE = 0.1, 0.5
ROUTE_HITS = 200
MOST_GROUPED = 5_000
EVERYTHING = Filters()


class Index:
    """Safe to share between threads. It sees what a running build adds, a switch of models, and edited settings."""

    def __init__(
        self, folder: str | Path = DEFAULT_INDEX, *, model: str | Path | None = None, device: Device = "auto"
    ) -> None:
        self.folder = Path(folder)
        self._store = Store(self.folder)
        self._view = View(self._store, Path(model) if model else None, device)
        if device == "cuda":
            self.bundle.runner("embedder")  # refuses a device that is not there
        self.cases, self.accounts, self.audit = Cases(self._store), Accounts(self._store), self._store.audit
        self._vector_of = lru_cache(256)(lambda bundle, crop: embed_stored(bundle, [crop])[0][0])

    @property
    def bundle(self) -> Bundle:
        with self._view.current() as view:
            return view.bundle

    def preload(self) -> None:
        """Load the embedder and the vectors now, side by side. Else the first search does, one after the other."""
        with ThreadPoolExecutor(1) as pool:
            embedder = pool.submit(self.bundle.runner, "embedder")
            with self._view.current() as view:
                view.catalogue.preload(view.db)
        embedder.result()

    def people_in(self, picture: Picture) -> list[Box]:
        """The people of a picture, from left to right."""
        return people_in(self.bundle, load_picture(picture))

    def crop_of(self, picture: Picture, box: Box | None = None, *, whole: bool = False) -> bytes:
        """The person in a picture, as a JPEG for a `Query`. Raises `ChoosePersonError` unless it is clear who."""
        pixels = load_picture(picture)
        return stored_crop(pixels if whole else person_pixels(self.bundle, pixels, box))

    def search(self, query: Query | Picture, top: int = 20, filters: Filters = EVERYTHING) -> list[Hit]:
        """The `top` best appearances, however weak or alike. Those that the query rejects are left out."""
        return self._search(query, top, filters)[0]

    def cards(self, query: Query | Picture, count: int = 20, filters: Filters = EVERYTHING) -> list[Card]:
        """As `search`, with the hits on one unmoving thing grouped."""
        limits.check_top(count)
        query, top = self._as_query(query), min(2 * count, limits.TOP)
        while True:
            hits, vectors = self._search(query, top, filters)
            cards = group(hits, vectors)
            if len(cards) >= count or len(hits) < top or top >= MOST_GROUPED:
                return cards[:count]
            top = min(4 * top, MOST_GROUPED)

    def route(self, query: Query | Picture, filters: Filters = EVERYTHING) -> Route:
        """Every confirmed hit, whatever the filters, and the strong ones that pass them."""
        query = self._as_query(query)
        hits = self.search(query, ROUTE_HITS, filters)
        if len(hits) == ROUTE_HITS and hits[-1].strength == "strong":  # a poster's repeats must not fill it
            hits = [hit for card in self.cards(query, ROUTE_HITS, filters) for hit in (card.hit, *card.repeats)]
        return Route.of([hit for hit in hits if not hit.confirmed] + self.confirmed(query))

    def confirmed(self, query: Query) -> list[Hit]:
        """The query's confirmed appearances, as hits that are ranked among themselves."""
        return self._search(query, limits.TOP, EVERYTHING, only_confirmed=True)[0] if query.confirmed else []

    def browse(
        self, when: datetime | str, cameras: Sequence[str] = (), minutes: float = 2, top: int = 60
    ) -> list[Appearance]:
        """Who was there within `minutes` of a time, in order of time. Of more than `top`, the nearest in time."""
        limits.check_top(top)
        with self._view.current() as view:
            middle, catalogue = instant(when, view.site, view.files.last_day), view.catalogue
            scope = view.scope(Filters((cameras,) if isinstance(cameras, str) else tuple(cameras)))
            scope = replace(scope, after=middle - 60 * minutes, before=middle + 60 * minutes)
            ids, starts, ends = catalogue.spans(scope)
            rows = np.argsort(np.maximum(starts - middle, middle - ends), kind="stable")[:top]
            rows = rows[np.argsort(starts[rows], kind="stable")]
            return [Appearance(**fields) for fields in appearance_fields(view.db, view.site, ids[rows].tolist())]

    def moment(self, when: datetime | str) -> datetime:
        """A time as people type it, in the site's zone. With no date, it is on the last day that has footage."""
        with self._view.current() as view:
            return view.site.shown(instant(when, view.site, view.files.last_day))

    def coverage(self, filters: Filters = EVERYTHING) -> Coverage:
        with self._view.current() as view:
            return view.files.coverage(view.scope(filters))

    def status(self) -> Status:
        with self._view.current() as view:
            return read_status(view.db, view.site, view.files.coverage(view.scope(EVERYTHING)))

    def appearance(self, appearance: int) -> Appearance:
        with self._view.current() as view:
            found = appearance_fields(view.db, view.site, [appearance])
            if found and overdue(view.db, view.site, [appearance]):
                raise MosError(f"Appearance {appearance} is past the site's age limit. Search again for current ones.")
        if not found:
            raise MosError(f"The index has no appearance {appearance}. Search again for current ones.")
        return Appearance(**found[0])

    def sightings(self, appearance: int | None = None, *, rejected: bool = False) -> Iterator[Sighting]:
        """Of one appearance or of all, in order. With `rejected`, also those that are not taken for people."""
        with self._view.current() as view:
            site = view.site
        with Store(self.folder).reading() as db:  # a connection of its own, since the caller may ask more meanwhile
            expired = overdue(db, site, None if appearance is None else [appearance])
            yield from (
                seen for seen in read_sightings(db, site, appearance, rejected) if seen.appearance not in expired
            )

    def crops(self, appearance: int) -> list[bytes]:
        """An appearance's one to three JPEG crops, the clearest first. They outlive its file."""
        self.appearance(appearance)
        with self._store.reading() as db:
            return [
                row[0] for row in db.execute("SELECT jpeg FROM crops WHERE appearance = ? ORDER BY rank", (appearance,))
            ]

    def source(self, appearance: int) -> Path:
        """An appearance's file, provided that it is still there and has not been overwritten."""
        path = self.appearance(appearance).path
        with self._view.current() as view:
            row = view.db.execute("SELECT * FROM files WHERE path = ?", (path,)).fetchone()
            file = view.gallery / path
        if not file.is_file():
            raise MosError(f"{path} is no longer in the gallery. Connect its drive, or build again if it has moved.")
        if not is_as_indexed(file, row):
            raise MosError(f"{path} has changed since it was indexed. Build again.")
        return file

    def scene(self, appearance: int) -> np.ndarray:
        """An appearance's best scene, as (height, width, 3) RGB bytes, read from its file."""
        found, file = self.appearance(appearance), self.source(appearance)
        try:
            return read_picture(file) if found.offset_s is None else frame_at(file, found.offset_s)
        except MediaError as error:
            raise MosError(f"Cannot read {found.path}: {error}.") from error

    def _as_query(self, query: Query | Picture) -> Query:
        return query if isinstance(query, Query) else Query((self.crop_of(query),))

    def _search(
        self, query: Query | Picture, top: int, filters: Filters, *, only_confirmed: bool = False
    ) -> tuple[list[Hit], np.ndarray]:
        """Hits and their raw vectors."""
        limits.check_top(top)
        query = self._as_query(query)
        bundle = self.bundle
        pictured = [self._vector_of(bundle, crop) for crop in query.crops]  # while other threads search
        with self._view.current() as view:
            if view.bundle is not bundle:  # a switch has just ended
                pictured = [self._vector_of(view.bundle, crop) for crop in query.crops]
            catalogue, scope = view.catalogue, view.scope(filters)
            confirmed, rejected = catalogue.searchable(query.confirmed, scope), catalogue.searchable(query.rejected)
            if not pictured and not len(confirmed):
                raise MosError("There is nobody to search for. Give a picture, or confirm a hit.")
            marked, dimensions = catalogue.vectors(view.db, confirmed), catalogue.manifest.dimensions
            same = np.vstack([catalogue.standard(np.reshape(pictured, (-1, dimensions))), marked])
            (wanted,) = catalogue.standard.aimed(query_vector(same, catalogue.vectors(view.db, rejected))[None])
            masks = catalogue.allowed(scope, query.rejected)
            searched = sum(map(np.count_nonzero, masks))
            if only_confirmed:
                ids, rows = np.unique(confirmed, return_index=True)
                ids, scores = ranked(ids, marked[rows] @ wanted.astype(np.float32), top)
            else:
                ids, scores = catalogue.best(view.db, wanted, top, masks)
            vectors = stored_vectors(view.db, ids, dimensions)
            fields = appearance_fields(view.db, view.site, ids.tolist())
            known_strangers = np.isin(ids, seen_beside(view.db, query.confirmed))
            chances = np.where(known_strangers, 1, catalogue.strangers.chance(scores, searched)).tolist()
        hits = [
            Hit(
                **f,
                rank=rank,
                score=score,
                chance=chance,
                strength=_strength(chance),
                confirmed=f["appearance"] in query.confirmed,
            )
            for rank, (f, score, chance) in enumerate(zip(fields, scores.clip(-1, 1).tolist(), chances, strict=True), 1)
        ]
        return hits, vectors


def _strength(chance: float) -> Strength:
    return "strong" if chance <= STRONG_CHANCE else "possible" if chance <= POSSIBLE_CHANCE else "weak"
