"""How much of the labelled bystanders a default hand-over covers, judged from the decoded pixels of its clips."""

import argparse
import json
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from zipfile import ZipFile

import numpy as np

from index import Appearance, Index, MosError, build_index, write_handover
from index.media.recordings import Recording, read_frames
from index.options import add_model
from index.painting import COVER
from mos_model import boxes
from mos_model.command import FAILED, positive_int, run
from training.data.mot import rows_by_frame

BAR = 0.99
TOLERANCE = 16
"""Of 255, in each channel: how far compression may move the cover's colour."""
SAME_IOU = 0.5


class Labels:
    def __init__(self, clip: Path) -> None:
        self._rows = rows_by_frame(clip.with_suffix(".txt"))
        self._offsets = np.array([frame.offset_s for frame in read_frames(clip, None)])

    def at(self, offset_s: float) -> tuple[np.ndarray, np.ndarray]:
        """The people of the frame at this offset, and their boxes."""
        number = int(np.abs(self._offsets - offset_s).argmin()) + 1
        table = np.array(self._rows.get(number, []), float).reshape(-1, 7)
        return table[:, 0].astype(int), table[:, 1:5]


def subjects(index: Index, clip: Path, labels: Labels, count: int) -> dict[int, Appearance]:
    """For each of `count` labelled people, the appearance with the most sightings of them."""
    votes = Counter[tuple[int, int]]()
    for seen in index.sightings():
        if Path(seen.path).name == clip.name and seen.offset_s is not None:
            people, edges = labels.at(seen.offset_s)
            overlaps = boxes.iou(np.array([seen.box]), edges)[0]
            if overlaps.max(initial=0) >= SAME_IOU:
                votes[int(people[overlaps.argmax()]), seen.appearance] += 1
    chosen: dict[int, int] = {}
    for (person, appearance), _ in votes.most_common():
        if len(chosen) < count and appearance not in chosen.values():
            chosen.setdefault(person, appearance)
    if not chosen:
        raise MosError(f"The index holds none of the people labelled in {clip.name}.")
    return {person: index.appearance(appearance) for person, appearance in chosen.items()}


def handed_over(index: Index, found: Appearance, folder: Path) -> tuple[Path, float]:
    """The clip out of a default hand-over of this appearance, and the offset at which it starts."""
    case = index.cases.new("Benchmark")
    try:
        case.mark(found.appearance, "confirmed")
        write_handover(index, case, folder / "handover.zip")
    finally:
        case.delete()
    with ZipFile(folder / "handover.zip") as archive:
        (entry,) = json.loads(archive.read("manifest.json"))["hits"]
        if not entry["clip"]:
            raise MosError(f"{found.path}: {entry['note']}")
        return Path(archive.extract(entry["clip"], folder)), entry["clip_start_s"]


def inside(edges: np.ndarray, size: tuple[int, int], found: Appearance) -> np.ndarray:
    """A mask, at the clip's size, of boxes in the original's pixels."""
    mask = np.zeros(size[::-1], bool)
    scaled = edges * np.tile(np.divide(size, (found.width, found.height)), 2)
    for x1, y1, x2, y2 in boxes.clip(scaled, *size).round().astype(int):
        mask[y1:y2, x1:x2] = True
    return mask


def covered_shares(
    index: Index, found: Appearance, person: int, labels: Labels, clip: Path, start_s: float
) -> Iterator[tuple[float, float]]:
    """For each frame, the covered share of the bystanders outside the subject's box: as sighted, and as labelled.

    Pixels that have about the cover's colour in the original prove nothing, and are left out.
    """
    sighted = np.array([(seen.offset_s, *seen.box) for seen in index.sightings(found.appearance)], float)
    with Recording(index.source(found.appearance)) as recording:
        originals = recording.frames(None, start_s)
        for frame in read_frames(clip, None):
            original = next(o for o in originals if o.offset_s > start_s + frame.offset_s - 0.002)
            people, edges = labels.at(original.offset_s)
            bystanders = inside(edges[people != person], frame.size, found)
            shown, before = (
                np.abs(pixels[bystanders].astype(np.int16) - np.array(COVER, np.int16)).max(1)
                for pixels in (frame.pixels, original.scaled(*frame.size))
            )
            box = np.array([[np.interp(original.offset_s, sighted[:, 0], edge) for edge in sighted[:, 1:].T]])
            as_sighted, as_labelled = (
                shown[(before > 2 * TOLERANCE) & ~inside(subject, frame.size, found)[bystanders]] <= TOLERANCE
                for subject in (box, edges[people == person])
            )
            if len(as_sighted) and len(as_labelled):
                yield float(as_sighted.mean()), float(as_labelled.mean())


def measure(options: argparse.Namespace, folder: Path) -> int:
    labels = Labels(options.clip)
    if not options.index:
        (folder / "gallery").mkdir()
        shutil.copy(options.clip, folder / "gallery")
        build_index(folder / "gallery", folder / "index", model=options.model, device=options.device)
    index = Index(options.index or folder / "index", device=options.device)
    shares = []
    for person, found in subjects(index, options.clip, labels, options.subjects).items():
        own = list(covered_shares(index, found, person, labels, *handed_over(index, found, folder)))
        print(f"Person {person}: {summary(own)}", flush=True)
        shares += own
    print(f"All: {summary(shares)}. The bar is {BAR:.0%} outside the sighted box.")
    return 0 if shares and min(share for share, _ in shares) >= BAR else FAILED


def summary(shares: list[tuple[float, float]]) -> str:
    if not shares:
        return "no frame with a bystander"
    sighted, labelled = np.min(shares, 0)
    return (
        f"{len(shares)} frames with bystanders; the least share covered is {sighted:.2%} outside the sighted box, "
        f"and {labelled:.2%} outside the labelled one"
    )


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.handover", description=__doc__)
    parser.add_argument("clip", type=Path, help="a recording, with its MOTChallenge rows beside it as NAME.txt")
    parser.add_argument("--index", type=Path, metavar="DIR", help="an index that holds the clip (else one is built)")
    parser.add_argument("--subjects", type=positive_int, default=5, metavar="N", help="people to hand over (5)")
    add_model(parser)
    options = parser.parse_args(argv)
    with tempfile.TemporaryDirectory() as folder:
        return run(lambda: measure(options, Path(folder)))


if __name__ == "__main__":
    sys.exit(main())
