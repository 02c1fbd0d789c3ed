"""PRW (Zheng et al. 2017), with its boxes rounded as SeqNet (Li and Miao 2021) rounds them."""

import re
from functools import partial
from pathlib import Path

import numpy as np

from mos_model import boxes
from mos_model.errors import MosError
from training.data.matlab import parsing, variable
from training.data.records import UNKNOWN, Crop, DataSet, Scene, SceneProtocol, SceneTest, lines_in
from training.data.scene_labels import check_present, checked, corners, cut_out, known_people, unlabelled
from training.data.searches import searches

BOX_KEYS = ("box_new", "anno_file", "anno_previous")
FRAME_NAME = re.compile(r"c(\d+)\w*")
QUERIES = "query_info.txt"


def read_prw(folder: Path) -> DataSet | None:
    if not _is_prw(folder):
        return None
    frames = {split: _frames(folder, split) for split in ("train", "test")}
    if both := sorted(set(frames["train"]) & set(frames["test"])):
        raise MosError(f"{folder / 'frame_train.mat'} lists the test frame {both[0].stem}. Use the set's own splits.")
    train, test = (checked({p: _scene(p) for p in split}, folder / "annotations") for split in frames.values())
    queries = _queries(folder / QUERIES, dict(zip((picture.stem for picture in frames["test"]), test, strict=True)))
    cameras = np.array([scene.camera for scene in test])
    protocols = [
        SceneProtocol("PRW", partial(searches, test, queries)),
        SceneProtocol("PRW cross-camera", partial(searches, test, queries, lambda own: cameras != cameras[own])),
    ]
    return DataSet(folder, known_people(train), scenes=train, test=SceneTest(test, queries, protocols))


def unlabelled_prw(folder: Path) -> list[Scene] | None:
    return [unlabelled(frame, _camera(frame)) for frame in _frames(folder, "train")] if _is_prw(folder) else None


def _is_prw(folder: Path) -> bool:
    return any((folder / name).is_file() for name in ("frame_train.mat", "frame_test.mat", QUERIES))


def _frames(folder: Path, split: str) -> list[Path]:
    with parsing(listing := folder / f"frame_{split}.mat"):
        names = [str(cell.item()) for cell in variable(listing, f"img_index_{split}").ravel()]
        if not names:
            raise ValueError("it lists no frames")
        if stray := [name for name in names if not FRAME_NAME.fullmatch(name)]:
            raise ValueError(f"{stray[0]!r} is not named like c1s3_016471")
    pictures = [folder / "frames" / f"{name}.jpg" for name in dict.fromkeys(names)]
    check_present(pictures, listing)
    return pictures


def _camera(picture: Path) -> int:
    return int(FRAME_NAME.findall(picture.stem)[0])


def _scene(picture: Path) -> Scene:
    with parsing(label := picture.parent.with_name("annotations") / f"{picture.name}.mat"):
        rows = variable(label, *BOX_KEYS).astype(np.float64)
        if (rows.size and rows.shape[1:] != (5,)) or not np.isfinite(rows).all():
            raise ValueError("a row must be the five numbers id, x, y, width and height")
    rows = rows.reshape(-1, 5)
    people = np.where(rows[:, 0] < 0, UNKNOWN, rows[:, 0]).astype(int)
    return Scene(picture, np.trunc(corners(rows[:, 1:].clip(0))), people, camera=_camera(picture))


def _queries(path: Path, test: dict[str, Scene]) -> list[Crop]:
    with parsing(path):
        lines = lines_in(path)
    queries = []
    for number, line in lines:
        try:
            person, x, y, width, height, name = line.split()
            (box,) = np.trunc(corners([x, y, width, height])).clip(0)
            if int(person) < 0 or not boxes.areas(box):
                raise ValueError
        except ValueError:
            raise MosError(f"{path}, line {number}: expected `id x y width height frame`, not {line[:60]!r}.") from None
        if name not in test:
            raise MosError(f"{path}, line {number}: {name[:60]} is not among the test frames. Use the set's own files.")
        queries.append(cut_out(test[name], box, int(person)))
    if not queries:
        raise MosError(f"{path} lists no queries. Unpack it again.")
    return queries
