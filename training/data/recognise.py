"""Telling a data set's kind from its folder."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path

from mos_model.command import printable
from mos_model.errors import MosError
from training.data.box_sets import read_voc, read_yolo
from training.data.coco import read_coco
from training.data.crop_sets import read_cuhk01, read_cuhk03, read_market
from training.data.crop_table import read_table
from training.data.cuhk_sysu import read_cuhk_sysu, unlabelled_cuhk_sysu
from training.data.large_sets import read_msmt17, read_sysu
from training.data.mot import read_mot
from training.data.prw import read_prw, unlabelled_prw
from training.data.records import DataSet, Scene
from training.data.small_sets import read_grid, read_ilids, read_prid, read_viper

READERS = (
    read_table,
    read_mot,
    read_prw,
    read_cuhk_sysu,
    read_market,
    read_msmt17,
    read_sysu,
    read_voc,
    read_yolo,
    read_viper,
    read_prid,
    read_grid,
    read_ilids,
    read_cuhk01,
    read_cuhk03,
    read_coco,
)
LAYOUTS = (
    "Market-1501, MSMT17, CUHK01, CUHK03, SYSU-MM01, VIPeR, PRID2011, GRID, i-LIDS, "
    "PRW, CUHK-SYSU, MOT, COCO, YOLO or VOC"
)
MOT17_COPY = re.compile(r"-(DPM|FRCNN|SDP)$")
"""MOT17 holds each sequence three times, with the same labels."""

log = logging.getLogger(__name__)


def find_data(path: Path) -> list[DataSet]:
    """The data set at `path`, else any directly under it: an unpacked archive, or a folder of sequences."""
    if not path.exists():
        raise MosError(f"{path} does not exist. Name a data set's folder, a CSV of crops, or a labelled clip.")
    if data := _recognise(path):
        return [data]
    return [data for child in _children(path) if (data := _recognise(child))]


def _children(path: Path) -> list[Path]:
    """A MOTChallenge archive keeps its labelled sequences in `train/`."""
    folder = path / "train" if any(path.glob("train/*/gt/gt.txt")) else path
    firsts: dict[str, Path] = {}
    for child in sorted(child for child in folder.glob("*") if child.is_dir()):
        firsts.setdefault(MOT17_COPY.sub("-", child.name), child)
    return list(firsts.values())


def read_data(path: Path) -> list[DataSet]:
    if found := find_data(path):
        return found
    raise MosError(
        f"{path} is not a data set in a known layout ({LAYOUTS}). "
        "For other crops, name a CSV with the columns path, person, camera and split."
    )


def read_training_data(paths: Sequence[Path]) -> list[DataSet]:
    """Each data set once. A test-only set is refused, or left out if it lies in a folder beside sets that train."""
    sources: dict[Path, DataSet] = {}
    for path in paths:
        found = read_data(path)
        if all(data.test_only for data in found):
            raise MosError(f"{path} is for testing only, and has no training split. Leave it out.")
        for data in found:
            if data.test_only:
                log.info("Leaving out %s, which is for testing only.", printable(str(data.path)))
            else:
                sources.setdefault(data.path.resolve(), data)
    return list(sources.values())


def unlabelled_scenes(path: Path) -> list[Scene] | None:
    """The training scenes of PRW or CUHK-SYSU as a site: no file of boxes or identities is opened. Else None."""
    found = (unlabelled_prw(folder) or unlabelled_cuhk_sysu(folder) for folder in (path, *_children(path)))
    return next(filter(None, found), None)


def _recognise(path: Path) -> DataSet | None:
    return next((data for reader in READERS if (data := reader(path))), None)
