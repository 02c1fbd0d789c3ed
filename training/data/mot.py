"""MOTChallenge sequences: a folder of frames, or a clip with its rows beside it."""

import configparser
import logging
from collections import defaultdict
from collections.abc import Iterable, Set
from pathlib import Path

import numpy as np

from index.media.pictures import MediaError, encode_jpeg
from mos_model import boxes
from mos_model.command import printable
from mos_model.errors import MosError
from training.data.records import Crop, DataSet, Scene, load, numbers_in, pictures_in

PEDESTRIAN = 1
PEOPLE_LIKE = (2, 7, 8, 12, 13)
"""A rider, a static person, a distractor, a reflection and a crowd."""
COLUMNS_WITH_CLASS = (8, 9)
"""Without and with a visibility. MOT15's ten end in world coordinates."""
VISIBLE_PERSON, VISIBLE_CROP = 0.35, 0.6
SMALLEST_CROP = 64
SCENE_EVERY_S, CROP_EVERY_S = 0.1, 0.3

log = logging.getLogger(__name__)


def read_mot(path: Path) -> DataSet | None:
    if path.is_file():
        return _read_clip(path)
    if not (path / "gt" / "gt.txt").is_file():
        return None
    rate = _frame_rate(path / "seqinfo.ini")
    pictures = [(int(p.stem), p) for p in pictures_in(path / "img1") if p.stem.isdigit()]
    rows = rows_by_frame(path / "gt" / "gt.txt")
    _check_frames(path / "img1", sorted({number for number, _ in pictures}), rows.keys())
    return _sequence(path, rows, ((n, n / rate, load(p), p) for n, p in pictures))


def _check_frames(folder: Path, held: list[int], labelled: Set[int]) -> None:
    """An excerpt of a sequence will do, and so will every nth frame. A hole means that files were lost."""
    if not held:
        raise MosError(f"{folder} holds none of the frames that gt.txt labels. Unpack the whole sequence.")
    every = min(np.diff(held).tolist(), default=1)
    if holes := sorted(labelled & set(range(held[0], held[-1], every)) - set(held)):
        raise MosError(f"{folder} lacks frame {holes[0]}, which gt.txt labels. Unpack the whole sequence.")
    if absent := len(labelled - set(held)):
        log.info("%s lacks %d of its %d labelled frames.", printable(str(folder)), absent, len(labelled))


def _read_clip(path: Path) -> DataSet | None:
    from index.media.recordings import RECORDING_SUFFIXES, read_frames  # only a clip needs PyAV

    if path.suffix.lower() not in RECORDING_SUFFIXES:
        return None
    if not path.with_suffix(".txt").exists():
        raise MosError(f"{path} has no labels. Put its MOTChallenge rows beside it as {path.stem}.txt.")
    rows = rows_by_frame(path.with_suffix(".txt"))
    frames = ((f.number + 1, f.offset_s, f.pixels, None) for f in read_frames(path, 1 / SCENE_EVERY_S))
    try:
        return _sequence(path, rows, frames)
    except MediaError as error:
        raise MosError(f"Cannot read {path}: {error}.") from error


def _frame_rate(info: Path) -> float:
    parser = configparser.ConfigParser()
    try:
        parser.read(info, "utf-8-sig")
        if not (rate := parser.getfloat("Sequence", "frameRate", fallback=30)) > 0:
            raise ValueError("frameRate must be above zero")
    except (configparser.Error, ValueError) as error:
        raise MosError(f"Cannot read {info}: {' '.join(str(error).split())}") from error
    return rate


def rows_by_frame(path: Path) -> dict[int, list[list[float]]]:
    """Rows of (person, x1, y1, x2, y2, counted, visibility), for people and their likenesses."""
    frames = defaultdict(list)
    for row in numbers_in(path, ",", 7):
        frame, person, x, y, w, h, flag = row[:7]
        kind, visibility = [*row[7:], 1][:2] if len(row) in COLUMNS_WITH_CLASS else (PEDESTRIAN, 1)
        if kind == PEDESTRIAN or kind in PEOPLE_LIKE:
            counted = kind == PEDESTRIAN and flag != 0
            frames[int(frame)].append([person, x - 1, y - 1, x - 1 + w, y - 1 + h, counted, visibility])
    if not frames:
        raise MosError(f"{path} labels nobody. It must hold MOTChallenge rows.")
    return frames


def _sequence(
    path: Path, rows: dict[int, list[list[float]]], frames: Iterable[tuple[int, float, np.ndarray, Path | None]]
) -> DataSet:
    data, last_cut = DataSet(path), dict[int, float]()
    for number, time, picture, file in frames:
        table = np.array(rows.get(number, []), np.float32).reshape(-1, 7)
        people, visibility = table[:, 0].astype(int), table[:, 6]
        inside = boxes.clip(table[:, 1:5], picture.shape[1], picture.shape[0])
        counted = (table[:, 5] > 0) & (visibility >= VISIBLE_PERSON) & (boxes.areas(inside) > 0)
        source = file or encode_jpeg(picture)
        data.scenes.append(Scene(source, inside[counted], people[counted], inside[~counted], time=time))
        for i in np.flatnonzero(counted & (visibility >= VISIBLE_CROP) & (boxes.sizes(inside)[:, 1] >= SMALLEST_CROP)):
            person = int(people[i])
            if time - last_cut.get(person, -np.inf) >= CROP_EVERY_S:
                last_cut[person] = time
                data.train.append(Crop(encode_jpeg(boxes.cut(picture, inside[i])), person, 0))
    return data
