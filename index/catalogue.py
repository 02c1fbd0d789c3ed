"""The searchable appearances, as columns in memory. It is derived from SQLite, and follows a running build."""

import numpy as np

from export.manifest import Manifest
from index.retention import aged_from
from index.scope import Scope
from index.site import Site
from index.store import VECTOR_TYPE, Connection
from mos_model import boxes
from mos_model.command import Device

COLUMNS = np.dtype(
    [("id", int), ("camera", int), ("clock", float), ("local", bool), ("start_s", float), ("end_s", float)]
    + [("guessed", bool), ("first_seen", float)]
    + [(edge, np.float32) for edge in ("x1", "y1", "x2", "y2")]
)
NEW_ROWS = """
    SELECT a.id, camera, clock, clock_local, start_s, end_s, clock_source = 'modified', first_seen,
           reach_x1, reach_y1, reach_x2, reach_y2, vector
    FROM appearances a JOIN files f ON f.id = file WHERE a.id > ? AND NOT rejected ORDER BY a.id
"""
READ_AT_ONCE = 20_000
MOST_PAIRS = 20_000
IGNORED_SHARE = 0.9
"""An appearance is ignored when this much of all the ground that it covers lies in one region."""


class Catalogue:
    """The caller keeps threads apart."""

    def __init__(self, manifest: Manifest, device: Device) -> None:
        from index.vectors import Vectors  # FAISS is slow to import, and neither a build nor a decoder needs it

        self.vectors = Vectors(manifest.dimensions, device)
        self.columns = np.zeros(0, COLUMNS)
        self.strangers = self._model_strangers = manifest.strangers
        self._cameras: dict[str, int] = {}
        self._site: Site | None = None

    def catch_up(self, db: Connection) -> None:
        """Take in the appearances that were added since the last call."""
        cursor = db.cursor()
        cursor.row_factory = None
        cursor.execute(NEW_ROWS, (int(self.columns["id"].max(initial=0)),))
        parts, cameras = [self.columns], self._cameras
        while rows := cursor.fetchmany(READ_AT_ONCE):
            parts.append(np.array([(r[0], cameras.setdefault(r[1], len(cameras)), *r[2:-1]) for r in rows], COLUMNS))
            self.vectors.add(np.frombuffer(b"".join(row[-1] for row in rows), VECTOR_TYPE).reshape(len(rows), -1))
        if len(parts) > 1:
            self.columns, self._site = np.concatenate(parts), None
            pairs = cursor.execute("SELECT a, b FROM strangers ORDER BY a DESC LIMIT ?", (MOST_PAIRS,)).fetchall()
            if pairs:
                first, second = (self.vectors.rows(self.rows_of(ids)) for ids in zip(*pairs, strict=True))
                self.strangers = self._model_strangers.on_site((first * second).sum(1))

    def rows_of(self, ids: tuple[int, ...]) -> np.ndarray:
        """Ids that are not searchable are passed over."""
        rows = np.searchsorted(self.columns["id"], ids)
        return rows[np.append(self.columns["id"], -1)[rows] == ids]

    def place(self, site: Site) -> None:
        """Apply the site's settings: sets `starts` and `ends`, in POSIX time."""
        if site is self._site:
            return
        columns, settings = self.columns, [site.camera(found) for found in self._cameras]
        offsets = np.array([camera.clock_offset_s for camera in settings])
        begins = site.instants(columns["clock"], columns["local"]) + offsets[columns["camera"]]
        self.starts, self.ends = begins + columns["start_s"], begins + columns["end_s"]
        self._aged = aged_from(begins, columns["guessed"], columns["first_seen"]) + columns["end_s"]
        self._heeded = np.ones(len(columns), bool)
        for number, camera in enumerate(settings):
            if len(camera.ignore):
                rows = np.flatnonzero(columns["camera"] == number)
                reach = np.column_stack([columns[edge][rows] for edge in ("x1", "y1", "x2", "y2")])
                self._heeded[rows] = boxes.covered(reach, camera.ignore).max(1) < IGNORED_SHARE
        self._site = site

    def unexpired(self, scope: Scope) -> np.ndarray:
        """A mask of the rows that are within the age limit, or held."""
        kept = self._aged >= scope.cutoff
        kept[self.rows_of(scope.held)] = True
        return kept

    def allowed(self, scope: Scope) -> np.ndarray:
        """A mask of the unexpired rows from the scope's cameras that touch its period."""
        wanted = np.array([found in scope.cameras for found in self._cameras], bool)
        in_period = (self.ends >= scope.after) & (self.starts <= scope.before)
        return self._heeded & wanted[self.columns["camera"]] & in_period & self.unexpired(scope)
