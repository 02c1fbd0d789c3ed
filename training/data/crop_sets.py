"""Sets of crops with identities. A reader returns None for a folder that is not its kind."""

import re
from collections.abc import Callable
from pathlib import Path

from mos_model.errors import MosError
from training.data.records import UNKNOWN, Crop, DataSet, pictures_in

MARKET_NAME = re.compile(r"(-?\d+)_c(\d+)")
MARKET_SPLITS = ("bounding_box_train", "query", "bounding_box_test")
MARKET_JUNK, MARKET_DISTRACTOR = -1, 0


def read_market(folder: Path) -> DataSet | None:
    if not any((folder / split).is_dir() for split in (MARKET_SPLITS[0], MARKET_SPLITS[2])):
        return None
    train, query, gallery = (_market_split(folder / split) for split in MARKET_SPLITS)
    return DataSet(folder, [crop for crop in train if crop.person != UNKNOWN], query, gallery)


def _market_split(folder: Path) -> list[Crop]:
    crops = []
    for path in pictures_in(folder):
        match = MARKET_NAME.match(path.name)
        if not match:
            raise MosError(f"{path} is not named PERSON_cCAMERA…, as Market-1501's crops are. Rename or remove it.")
        person, camera = int(match[1]), int(match[2])
        if person != MARKET_JUNK:
            crops.append(Crop(path, UNKNOWN if person == MARKET_DISTRACTOR else person, camera))
    return crops


def read_cuhk01(folder: Path) -> DataSet | None:
    return _read_flat(folder, r"(\d{4})(00[1-4])", lambda shot: int(shot > 2))


def read_cuhk03(folder: Path) -> DataSet | None:
    return _read_flat(folder, r"(\d{4})_(0\d)", lambda shot: int(shot > 4))


def _read_flat(folder: Path, name: str, camera_of: Callable[[int], int]) -> DataSet | None:
    """One folder with no split of its own: all of it trains, or its first camera searches its second."""
    matches = [(path, re.fullmatch(name, path.stem)) for path in pictures_in(folder)]
    crops = [Crop(path, int(match[1]), camera_of(int(match[2]))) for path, match in matches if match]
    if not crops or len(crops) < len(matches):
        return None
    query, gallery = ([crop for crop in crops if crop.camera == camera] for camera in (0, 1))
    return DataSet(folder, crops, query, gallery)
