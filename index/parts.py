"""Searchable appearances as columns in memory, and the filters on them."""

import math
from collections.abc import Sequence

import numpy as np

from index.retention import aged_from
from index.scope import Scope
from index.site import Site
from index.standardising import NO_CAMERA, sampled
from index.store import Connection
from mos_model import boxes

FACTS = np.dtype([("camera", np.int32), ("clock", float), ("local", bool), ("guessed", bool), ("first_seen", float)])
NO_FILE = np.array([(NO_CAMERA, 0, False, False, 0)], FACTS)
IGNORED_SHARE = 0.9
"""An appearance is ignored when this much of all the ground that it covers lies in one region."""


class Origins:
    """Where and when each file starts."""

    def __init__(self) -> None:
        self.cameras: dict[str, int] = {}
        self._facts = NO_FILE

    def catch_up(self, db: Connection, revision: int) -> None:
        """Take in the files that have changed since that revision."""
        cursor, cameras = db.cursor(), self.cameras
        cursor.row_factory = None
        changed = "id, camera, clock, clock_local, clock_source = 'modified', first_seen FROM files WHERE revision >= ?"
        rows = cursor.execute(f"SELECT {changed}", (revision,)).fetchall()
        ids = np.array([row[0] for row in rows], int)
        self._facts = np.append(self._facts, NO_FILE.repeat(max(ids.max(initial=0) + 2 - len(self._facts), 0)))
        self._facts[ids] = np.array([(cameras.setdefault(row[1], len(cameras)), *row[2:]) for row in rows], FACTS)

    def of(self, files: np.ndarray) -> np.ndarray:
        return self._facts.take(files, mode="clip")


class Part:
    """Some of an index's rows, in order of id. What a file's rows share is held once for each run of them."""

    def __init__(self, rows: np.ndarray) -> None:
        self._rows, self.ids = rows, np.ascontiguousarray(rows["id"])
        firsts = np.flatnonzero(np.diff(rows["file"], prepend=-1))
        self._files, self._lengths = rows["file"][firsts], np.diff(firsts, append=len(rows))
        self._facts: np.ndarray | None = None
        self._site: Site | None = None

    def place(self, origins: Origins, site: Site) -> None:
        """Sets `cameras`, the `sample` of rows for their statistics, and `starts` and `ends` in POSIX time."""
        facts, rows = origins.of(self._files), self._rows
        if self._facts is None or not np.array_equal(facts, self._facts):
            self._facts, self._site, self.cameras = facts, None, self._spread(facts["camera"])
            self.sample = sampled(self.ids, self.cameras)
        if site is self._site:
            return
        settings = [site.camera(found) for found in origins.cameras]
        offsets = np.array([*(camera.clock_offset_s for camera in settings), 0])
        begins = site.instants(facts["clock"], facts["local"]) + offsets[facts["camera"]]
        self.starts, self.ends = (self._spread(begins) + rows[edge] for edge in ("start_s", "end_s"))
        self._aged = self._spread(aged_from(begins, facts["guessed"], facts["first_seen"])) + rows["end_s"]
        self._heeded = self.cameras != NO_CAMERA
        for number, camera in enumerate(settings):
            if len(camera.ignore):
                own = np.flatnonzero(self.cameras == number)
                self._heeded[own] = boxes.covered(rows["reach"][own], camera.ignore).max(1) < IGNORED_SHARE
        self._cameras, self._run_cameras, self._site = list(origins.cameras), facts["camera"], site

    def rows_of(self, ids: Sequence[int] | np.ndarray) -> np.ndarray:
        """Ids that are not here are passed over."""
        wanted = np.asarray(ids, np.int64)
        rows = np.searchsorted(self.ids, wanted)
        inside = rows < len(self.ids)
        return rows[inside][self.ids[rows[inside]] == wanted[inside]]

    def unexpired(self, scope: Scope, rows: np.ndarray) -> np.ndarray:
        """Those of these rows that are within the age limit, or held."""
        return rows[(self._aged[rows] >= scope.cutoff) | np.isin(self.ids[rows], scope.held)]

    def allowed(self, scope: Scope) -> np.ndarray:
        """A mask of the unexpired rows from the scope's cameras that touch its period. An open filter costs nothing."""
        if scope.cutoff > -math.inf:
            allowed = self._aged >= scope.cutoff
            allowed[self.rows_of(scope.held)] = True
            allowed &= self._heeded
        else:
            allowed = self._heeded.copy()
        if not scope.cameras.issuperset(self._cameras):
            allowed &= self._spread(np.array([found in scope.cameras for found in self._cameras])[self._run_cameras])
        if scope.after > -math.inf:
            allowed &= self.ends >= scope.after
        if scope.before < math.inf:
            allowed &= self.starts <= scope.before
        return allowed

    def _spread(self, by_run: np.ndarray) -> np.ndarray:
        return np.repeat(by_run, self._lengths)
