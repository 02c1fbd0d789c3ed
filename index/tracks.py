"""One person's run of sightings, and what is kept of it."""

from dataclasses import dataclass, field

import numpy as np

from index.crops import unit
from index.sightings import Sightings
from mos_model import boxes

CROPS_KEPT = 3
CROP_EVERY_S = 1.0
CLEAR_ENOUGH = 0.6
"""Of the clearest crop's clarity."""
LOOK_MEMORY = 0.8
STILL_IOU = 0.7


@dataclass(frozen=True)
class Shot:
    """One sighting with its crop."""

    offset_s: float
    box: np.ndarray
    clarity: float
    crop: bytes
    vector: np.ndarray
    margin: float


@dataclass(eq=False)
class Track:
    width: int
    height: int
    offsets: list[float] = field(default_factory=list)
    boxes: list[np.ndarray] = field(default_factory=list)
    confidences: list[float] = field(default_factory=list)
    _shots: dict[int, Shot] = field(default_factory=dict)
    _recent: np.ndarray | float = 0.0

    def add(self, scene: Sightings, row: int, clarity: float) -> None:
        self.offsets.append(scene.offset_s)
        self.boxes.append(scene.boxes[row])
        self.confidences.append(float(scene.confidences[row]))
        self._recent = LOOK_MEMORY * self._recent + clarity**2 * scene.vectors[row]
        slot = int(scene.offset_s / CROP_EVERY_S)
        if slot not in self._shots or clarity > self._shots[slot].clarity:
            self._shots[slot] = Shot(
                scene.offset_s, scene.boxes[row], clarity, scene.crops[row], scene.vectors[row], scene.margins[row]
            )

    def look(self) -> np.ndarray:
        """The unit vector of its recent sightings, in which the clear ones count most."""
        return unit(np.asarray(self._recent))

    def shots(self) -> list[Shot]:
        """The clearest shot of each third of the track's clear ones, the clearest first."""
        best = max(shot.clarity for shot in self._shots.values())
        clear = [shot for shot in self._shots.values() if shot.clarity >= CLEAR_ENOUGH * best]
        parts = np.array_split(np.arange(len(clear)), min(CROPS_KEPT, len(clear)))
        chosen = [max((clear[i] for i in part), key=lambda shot: shot.clarity) for part in parts]
        return sorted(chosen, key=lambda shot: -shot.clarity)

    def reach(self) -> np.ndarray:
        """The box around all its sightings, in shares of the scene."""
        edges = np.array(self.boxes)
        return np.concatenate([edges[:, :2].min(0), edges[:, 2:].max(0)]) / np.tile([self.width, self.height], 2)

    def still(self) -> bool:
        edges = np.array(self.boxes)
        return bool(np.quantile(boxes.iou(edges, np.median(edges, axis=0)[None]), 0.1) >= STILL_IOU)
