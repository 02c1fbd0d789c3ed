"""Linking a recording's sightings into tracks, by look and by motion."""

import numpy as np

from index.sightings import SURE, Sightings
from index.tracks import Track
from mos_model import boxes

LOST_S = 3.0
"""How long a person may be out of sight and stay one appearance."""
SLACK, SPEED = 0.25, 1.0
"""How far from the expected place a person may turn up: in their own heights, and more for each second."""
LONGEST_GUESS_S = 1.0
OVERLAP_BONUS, DISTANCE_COST, SIZE_COST, ABSENCE_COST = 0.2, 0.25, 0.3, 0.04
LEAST_LIKENESS, LEAST_AFFINITY = 0.25, 0.4
MOSTLY_HIDDEN = 0.5
PAIRS_PER_SCENE = 50


class Linker:
    """Takes scenes in order. A track that meets another look ends there, and the newcomer starts their own."""

    def __init__(self, interval_s: float = 0.0) -> None:
        self.tracks: list[Track] = []
        self.strangers: set[tuple[int, int]] = set()
        """Pairs of numbers in `tracks` that were seen apart in one scene."""
        self._open: list[int] = []
        self._patience = LOST_S + interval_s

    def add(self, scene: Sightings) -> None:
        self._open = [n for n in self._open if self._may_go_on(self.tracks[n], scene)]
        owners = self._match(scene)
        on_tracked = boxes.covered(scene.boxes, scene.boxes[list(owners)]).max(1, initial=0) > MOSTLY_HIDDEN
        clarity = scene.clarity()
        for row in range(len(scene.boxes)):
            if row not in owners:
                # A doubtful box on top of someone who is being tracked is a part of them, or a mix of two people.
                if on_tracked[row] and scene.confidences[row] < SURE:
                    continue
                owners[row] = len(self.tracks)
                self._open.append(len(self.tracks))
                self.tracks.append(Track(scene.width, scene.height))
            self.tracks[owners[row]].add(scene, row, float(clarity[row]))
        apart = np.argwhere(np.triu(boxes.intersections(scene.boxes, scene.boxes) == 0, 1)).tolist()
        pairs = [sorted((owners[a], owners[b])) for a, b in apart if a in owners and b in owners]
        self.strangers.update((a, b) for a, b in pairs[:PAIRS_PER_SCENE])

    def _may_go_on(self, track: Track, scene: Sightings) -> bool:
        same_size = (track.width, track.height) == (scene.width, scene.height)
        return same_size and scene.offset_s - track.offsets[-1] <= self._patience

    def _match(self, scene: Sightings) -> dict[int, int]:
        """The track that each row carries on, if any."""
        if not self._open or not len(scene.boxes):
            return {}
        from scipy.optimize import linear_sum_assignment  # half a second that a search need not pay

        gain = np.maximum(affinities([self.tracks[n] for n in self._open], scene) - LEAST_AFFINITY, 0)
        chosen = zip(*linear_sum_assignment(gain, maximize=True), strict=True)
        return {int(row): self._open[track] for track, row in chosen if gain[track, row] > 0}


def affinities(tracks: list[Track], scene: Sightings) -> np.ndarray:
    """(tracks, sightings): the cosine, raised by overlap and lowered by distance; zero where it cannot be them."""
    likeness = np.stack([track.look() for track in tracks]) @ scene.vectors.T
    absence = scene.offset_s - np.array([[track.offsets[-1]] for track in tracks])
    expected = np.stack([_expected(track, scene.offset_s) for track in tracks])
    heights, new_heights = boxes.sizes(expected)[:, 1:], boxes.sizes(scene.boxes)[:, 1]
    apart = np.linalg.norm(_centres(expected)[:, None] - _centres(scene.boxes), axis=2)
    distance = apart / np.maximum(heights, new_heights) / (SLACK + SPEED * absence)
    affinity = (
        likeness
        + OVERLAP_BONUS * boxes.iou(expected, scene.boxes)
        - DISTANCE_COST * distance
        - SIZE_COST * np.abs(np.log(new_heights / heights))
        - ABSENCE_COST * absence
    )
    return np.where(likeness >= LEAST_LIKENESS, affinity, 0)


def _centres(edges: np.ndarray) -> np.ndarray:
    return (edges[..., :2] + edges[..., 2:]) / 2


def _expected(track: Track, offset_s: float) -> np.ndarray:
    """The last box, moved on at the pace of the last three."""
    earlier, last = -min(len(track.offsets), 3), track.boxes[-1]
    elapsed = track.offsets[-1] - track.offsets[earlier]
    if not elapsed:
        return last
    pace = (_centres(last) - _centres(track.boxes[earlier])) / elapsed
    return last + np.tile(pace * min(offset_s - track.offsets[-1], LONGEST_GUESS_S), 2)
