"""Found boxes against labelled ones, as SeqNet (Li and Miao 2021) and DAPS score them."""

from collections.abc import Sequence

import numpy as np

from mos_model.boxes import covered, iou, sizes
from training.data.records import Scene
from training.metrics.ranking import judge

MATCH_IOU = 0.5
INSIDE_IGNORED = 0.6


def detection_scores(
    scenes: Sequence[Scene], boxes: Sequence[np.ndarray], confidences: Sequence[np.ndarray]
) -> dict[str, float]:
    """`AP50`, `recall` and `precision` of each scene's (n, 4) boxes and their (n,) confidences.

    An unmatched box on an ignored region is neither right nor wrong.
    """
    kept_confidences, kept_matches = [np.zeros(0)], [np.zeros(0, bool)]
    for scene, found, confidence in zip(scenes, boxes, confidences, strict=True):
        matched, kept = _matched(found, scene.boxes), heeded(scene, found)
        kept_confidences.append(confidence[kept])
        kept_matches.append(matched[kept])
    true, present = np.concatenate(kept_matches), sum(len(scene.boxes) for scene in scenes)
    return {
        "AP50": judge(np.concatenate(kept_confidences), true, present).average_precision,
        "recall": int(true.sum()) / max(present, 1),
        "precision": int(true.sum()) / max(len(true), 1),
    }


def heeded(scene: Scene, found: np.ndarray) -> np.ndarray:
    """Which found boxes count: all but the unmatched ones on an ignored region."""
    ignored = (iou(found, scene.ignored) >= MATCH_IOU) | (covered(found, scene.ignored) >= INSIDE_IGNORED)
    return _matched(found, scene.boxes) | ~ignored.any(1)


def tall_recall(scenes: Sequence[Scene], boxes: Sequence[np.ndarray], heights: Sequence[int]) -> float | None:
    """The recall of people over half their scene's height, or None if there are none."""
    found = [
        _matched(scene.boxes, candidates)[sizes(scene.boxes)[:, 1] > height / 2]
        for scene, candidates, height in zip(scenes, boxes, heights, strict=True)
    ]
    return float(np.concatenate(found).mean()) if any(map(len, found)) else None


def _matched(found: np.ndarray, labelled: np.ndarray) -> np.ndarray:
    """Which found boxes overlap a labelled one enough, each being the other's best."""
    if not len(found) or not len(labelled):
        return np.zeros(len(found), bool)
    overlap = iou(found, labelled)
    mutual = overlap.argmax(0)[overlap.argmax(1)] == np.arange(len(found))
    return mutual & (overlap.max(1) >= MATCH_IOU)
