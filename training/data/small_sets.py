"""The four small sets that only test, each over ten random splits, as in the supplement of SNR (Jin et al. 2020).

A reader returns None for a folder that is not its kind.
"""

from collections import defaultdict
from pathlib import Path

from numpy.random import RandomState

from training.data.draws import draw_splits, half_of
from training.data.records import UNKNOWN, Crop, DataSet, Protocol, Split, named_pictures

TWO_CAMERAS = ("cam_a", "cam_b")
PRID_IN_BOTH = 200
"""Above this, the same number in the two cameras is two people."""
GRID_DISTRACTOR = 0


def read_viper(folder: Path) -> DataSet | None:
    query, gallery = (
        [
            Crop(path, person, camera)
            for path, (person, _) in named_pictures(folder / name, r"(\d{3})_(\d{1,3})", "001_45")
        ]
        for camera, name in enumerate(TWO_CAMERAS)
    )
    return _halved("VIPeR", folder, query, gallery)


def read_prid(folder: Path) -> DataSet | None:
    query, gallery = (
        [
            Crop(path, person if person <= PRID_IN_BOTH else UNKNOWN, camera)
            for path, (person,) in named_pictures(folder / name, r"person_(\d{4})", "person_0001")
        ]
        for camera, name in enumerate(TWO_CAMERAS)
    )
    return _halved("PRID2011", folder, query, gallery)


def read_grid(folder: Path) -> DataSet | None:
    query, gallery = (
        [
            Crop(path, UNKNOWN if person == GRID_DISTRACTOR else person, camera)
            for path, (person, camera) in named_pictures(folder / name, r"(\d+)_(\d+)_.*", "0001_1_…")
        ]
        for name in ("probe", "gallery")
    )
    return _halved("GRID", folder, query, gallery)


def _halved(name: str, folder: Path, query: list[Crop], gallery: list[Crop]) -> DataSet | None:
    """A split is half of the people on both sides: their queries, against their gallery crops and all distractors."""
    if not (query and gallery):
        return None
    people = {crop.person for crop in query} & {crop.person for crop in gallery} - {UNKNOWN}

    def draw(rng: RandomState) -> Split:
        chosen = half_of(people, rng)
        return Split(
            [crop for crop in query if crop.person in chosen],
            [crop for crop in gallery if crop.person in chosen or crop.person == UNKNOWN],
        )

    return DataSet(folder, query=query, gallery=gallery, protocols=[Protocol(name, draw_splits(draw))])


def read_ilids(folder: Path) -> DataSet | None:
    """A split is half of the people, each with one random picture as the query and another in the gallery."""
    pictures = folder if folder.resolve().name == "Persons" else folder / "Persons"
    crops = [Crop(path, person, UNKNOWN) for path, (person,) in named_pictures(pictures, r"(\d{4})\d{3}", "0001001")]
    if not crops:
        return None
    shots = defaultdict(list)
    for crop in crops:
        shots[crop.person].append(crop)

    def draw(rng: RandomState) -> Split:
        chosen = sorted(half_of((person for person in shots if len(shots[person]) > 1), rng))
        pairs = [[shots[person][n] for n in rng.permutation(len(shots[person]))[:2]] for person in chosen]
        return Split([query for query, _ in pairs], [match for _, match in pairs])

    return DataSet(folder, query=crops, gallery=crops, protocols=[Protocol("i-LIDS", draw_splits(draw))])
