"""Telling a data set's kind from its folder."""

from pathlib import Path

from mos_model.errors import MosError
from training.data.box_sets import read_voc, read_yolo
from training.data.crop_sets import read_cuhk01, read_cuhk03, read_market
from training.data.mot import read_mot
from training.data.records import DataSet

READERS = (read_mot, read_market, read_voc, read_yolo, read_cuhk01, read_cuhk03)


def read_data(path: Path) -> list[DataSet]:
    """The data set at `path`, else those directly under it: an unpacked archive, or a folder of sequences."""
    if not path.exists():
        raise MosError(f"{path} does not exist. Name a data set's folder, or a labelled clip.")
    if found := find_data(path):
        return found
    raise MosError(f"{path} is not a data set in a known layout: Market-1501, CUHK01, CUHK03, YOLO, VOC or MOT.")


def _recognise(path: Path) -> DataSet | None:
    return next((data for reader in READERS if (data := reader(path))), None)


def find_data(path: Path) -> list[DataSet]:
    """As `read_data`, but empty for what is not a data set."""
    if data := _recognise(path):
        return [data]
    children = sorted(child for child in path.iterdir() if child.is_dir()) if path.is_dir() else []
    return [data for child in children if (data := _recognise(child))]
