"""The searchable appearances in memory. It is derived from SQLite, and follows a running build.

A small index is searched exactly. A large one is read from its segments, whose codes choose what to score exactly.
"""

import math
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial, reduce
from itertools import groupby
from operator import iadd
from typing import TYPE_CHECKING, Any

import numpy as np

from export.manifest import Manifest
from index import codes, segments
from index.parts import Origins, Part
from index.records import DAMAGED, stored_vectors
from index.scope import Scope
from index.shortlist import Scored, best_of
from index.site import Site
from index.standardising import NO_CAMERA, Standard, Tally, sampled
from index.store import Connection
from mos_model.command import Device
from mos_model.errors import MosError

if TYPE_CHECKING:
    from index.vectors import Codes, Vectors

SEGMENTS_PER_PART = 64
MOST_PAIRS = 20_000

Stamps = tuple[tuple[int, int | None], ...]
"""The numbers and stamps of a part's segments."""


class Catalogue:
    """The caller keeps threads apart, and gives each method the transaction of the latest `catch_up`."""

    def __init__(self, manifest: Manifest, device: Device) -> None:
        self.manifest, self._dimensions, self._device = manifest, manifest.dimensions, device
        self.standard, self.strangers = Standard({}, 0, manifest.dimensions), manifest.strangers
        self._origins, self._revision, self._rewrites, self._first_loose = Origins(), -1, -1, -1
        self._site: Site | None = None
        self._packed: dict[Stamps, Part] = {}
        self._codes: dict[Stamps, Codes] = {}
        self._exact: Vectors | None = None
        self._ranked = 0
        """How many of the loose rows `_exact` holds as the present statistics have them."""
        self._tallies: dict[tuple[int, bytes], Tally] = {}
        """By camera and the ids of its sample."""

    @property
    def parts(self) -> list[Part]:
        return [*self._packed.values(), self._loose]

    def catch_up(self, db: Connection, meta: dict[str, Any], site: Site) -> None:
        """Take in what has changed since the last call. A part whose segments are as they were is not read again."""
        news, rewritten = meta["revision"] != self._revision, meta["rewrites"] != self._rewrites
        if news:
            self._origins.catch_up(db, self._revision)
            self._read_packed(db, rewritten)
            self._read_loose(db, rewritten)
        if news or site is not self._site:
            for part in self.parts:
                part.place(self._origins, site)
        if news:
            self._measure_cameras(db, rewritten)
            self._measure_strangers(db)
        self._revision, self._rewrites = meta["revision"], meta["rewrites"]
        self._site = site

    def preload(self, db: Connection) -> None:
        self._exact_ranker()
        for stamps, part in self._packed.items():
            if len(part.ids):
                self._scanner(db, stamps)

    def searchable(self, ids: Sequence[int], scope: Scope | None = None) -> np.ndarray:
        """Those of these ids that are, in order of id. With a scope, without those past its age limit."""
        found = [(part, part.rows_of(ids)) for part in self.parts]
        return np.sort(np.concatenate([p.ids[p.unexpired(scope, rows) if scope else rows] for p, rows in found]))

    def cameras_of(self, ids: np.ndarray) -> np.ndarray:
        """Of searchable ids, in order of id."""
        return np.concatenate([part.cameras[part.rows_of(ids)] for part in self.parts])

    def vectors(self, db: Connection, ids: np.ndarray) -> np.ndarray:
        """Standardised, of searchable ids, in order of id."""
        return self.standard(stored_vectors(db, ids, self._dimensions), self.cameras_of(ids))

    def allowed(self, scope: Scope, left_out: Sequence[int] = ()) -> list[np.ndarray]:
        """A mask for each of `parts`."""
        masks = [part.allowed(scope) for part in self.parts]
        for part, mask in zip(self.parts, masks, strict=True):
            mask[part.rows_of(left_out)] = False
        return masks

    def spans(self, scope: Scope) -> list[np.ndarray]:
        """The ids that the scope allows, and their starts and ends in POSIX time."""
        masked = zip(self.parts, self.allowed(scope), strict=True)
        found = [(part.ids[mask], part.starts[mask], part.ends[mask]) for part, mask in masked]
        return [np.concatenate(column) for column in zip(*found, strict=True)]

    def best(self, db: Connection, query: np.ndarray, top: int, masks: list[np.ndarray]) -> Scored:
        """The best ids that the masks allow, and their exact scores, best first."""
        rows, scores = self._exact_ranker().search(query, top, masks[-1])
        packed = [(stamps, mask) for stamps, mask in zip(self._packed, masks, strict=False) if mask.any()]
        if not packed:
            return self._loose.ids[rows], scores
        scans = [(self._packed[stamps], self._scanner(db, stamps), mask) for stamps, mask in packed]
        return best_of(
            (self._loose.ids[rows], scores),
            partial(_scan, scans, codes.weights_of(query)),
            lambda ids: self.vectors(db, ids) @ query.astype(np.float32),
            top,
            codes.error_of(self._dimensions),
        )

    def encode(self, rows: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        """Codes keep the statistics of their day. They only choose rows, which are scored with the present ones."""
        return codes.encode(self.standard(vectors, self._origins.of(rows["file"])["camera"]))

    def _read_packed(self, db: Connection, rewritten: bool) -> None:
        known, self._packed = self._packed, {}
        for _, run in groupby(segments.stamps(db).items(), lambda segment: segment[0] // SEGMENTS_PER_PART):
            stamps = tuple(run)
            if stamps in known and not (rewritten and any(stamp is None for _, stamp in stamps)):
                self._packed[stamps] = known[stamps]
                continue
            blobs = (
                segments.read_blob(db, "rows", stamp)
                if stamp
                else segments.read_unstored(db, number, self._dimensions)[0].tobytes()
                for number, stamp in stamps
            )
            if len(rows := _joined(blobs)) % segments.ROW.itemsize:
                raise MosError(DAMAGED)
            self._packed[stamps] = Part(np.frombuffer(rows, segments.ROW))
        self._codes = {key: found for key, found in self._codes.items() if self._packed.get(key) is known[key]}

    def _read_loose(self, db: Connection, rewritten: bool) -> None:
        if (first := segments.first_loose(db)) != self._first_loose or rewritten:
            self._first_loose, self._ranked = first, 0
            self._rows, self._raw = segments.read_rows(db, first, math.inf, self._dimensions)
        else:
            following = int(self._rows["id"].max(initial=first - 1)) + 1
            rows, raw = segments.read_rows(db, following, math.inf, self._dimensions)
            if len(rows):
                self._rows, self._raw = np.concatenate([self._rows, rows]), np.concatenate([self._raw, raw])
        self._loose = Part(self._rows)

    def _measure_cameras(self, db: Connection, rewritten: bool) -> None:
        ids = np.concatenate([part.ids[part.sample] for part in self.parts])
        cameras = np.concatenate([part.cameras[part.sample] for part in self.parts])
        rows, known, self._tallies = sampled(ids, cameras), {} if rewritten else self._tallies, {}
        found, firsts = np.unique(cameras[rows], return_index=True)
        for camera, own in zip(found.tolist(), np.split(ids[rows], firsts)[1:], strict=True):
            if camera != NO_CAMERA:
                self._tallies[camera, own.tobytes()] = known.get((camera, own.tobytes())) or Tally.of(
                    stored_vectors(db, own, self._dimensions), self.manifest.strangers
                )
        if rewritten or known.keys() != self._tallies.keys():
            tallies = {camera: tally for (camera, _), tally in self._tallies.items()}
            self.standard, self._ranked = Standard(tallies, len(self._origins.cameras), self._dimensions), 0

    def _measure_strangers(self, db: Connection) -> None:
        """One of each pair stands for a query, which has no camera."""
        latest = db.execute("SELECT a, b FROM strangers ORDER BY a DESC LIMIT ?", (MOST_PAIRS,))
        pairs = np.array(list(map(tuple, latest)), np.int64).reshape(-1, 2)
        ids = self.searchable(np.unique(pairs).tolist())
        first, second = np.searchsorted(ids, pairs[np.isin(pairs, ids).all(1)]).T
        raw = stored_vectors(db, ids, self._dimensions)
        queries, gallery = self.standard.aimed(self.standard(raw)), self.standard(raw, self.cameras_of(ids))
        scores = np.einsum("ij,ij->i", queries[first], gallery[second])
        self.strangers = self.standard.tail(self.manifest.strangers).on_site(scores)

    def _exact_ranker(self) -> "Vectors":
        from index.vectors import Vectors  # FAISS is slow to import, and neither a build nor a decoder needs it

        exact = self._exact = self._exact or Vectors(self._dimensions, self._device)
        if not self._ranked:
            exact.clear()
        if self._ranked < len(self._raw):
            exact.add(self.standard(self._raw[self._ranked :], self._loose.cameras[self._ranked :]))
            self._ranked = len(self._raw)
        return exact

    def _scanner(self, db: Connection, stamps: Stamps) -> "Codes":
        from index.vectors import Codes

        if stamps not in self._codes:
            blobs = (
                segments.read_blob(db, "codes", stamp)
                if stamp
                else self.encode(*segments.read_unstored(db, number, self._dimensions)).tobytes()
                for number, stamp in stamps
            )
            found, count = np.frombuffer(_joined(blobs), np.uint8), len(self._packed[stamps].ids)
            if 8 * len(found) != count * codes.bits_of(self._dimensions):
                raise MosError(DAMAGED)
            self._codes[stamps] = Codes(found.reshape(count, -1))
        return self._codes[stamps]


def _joined(blobs: Iterable[bytes]) -> bytearray:
    """Unlike `join`, it never holds them twice."""
    return reduce(iadd, blobs, bytearray())


def _scan(scans: list[tuple[Part, "Codes", np.ndarray]], weights: np.ndarray, depth: int) -> list[Scored]:
    def scan(part: Part, scanner: "Codes", mask: np.ndarray) -> Scored:
        rows, estimates = scanner.search(weights, depth, mask)
        return part.ids[rows], estimates

    with ThreadPoolExecutor() as pool:
        return list(pool.map(scan, *zip(*scans, strict=True)))
