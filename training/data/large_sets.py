"""The sets that list their splits in text files. A reader returns None for a folder that is not its kind."""

import re
from functools import partial
from itertools import product
from pathlib import Path

from numpy.random import RandomState

from mos_model.errors import MosError
from training.data.draws import draw_splits
from training.data.records import Crop, DataSet, Protocol, Split, lines_in, numbers_in, pictures_in
from training.data.scene_labels import check_present

MSMT_LINE = re.compile(r"(\S*\d+_\d+_(\d+)_\S+)\s+(\d+)")
MSMT_FOLDERS = (("train", "test"), ("mask_train_v2", "mask_test_v2"))
"""Of its first release, and of its second."""

SYSU_CAMERAS, SYSU_INFRARED = range(1, 7), (3, 6)
SYSU_GALLERIES = {"all-search": (1, 2, 4, 5), "indoor": (1, 2)}
SYSU_SHOTS = {"single-shot": 1, "multi-shot": 10}


def read_msmt17(folder: Path) -> DataSet | None:
    """`list_val.txt` is neither trained on nor scored."""
    if not all((folder / f"list_{split}.txt").is_file() for split in ("train", "query", "gallery")):
        return None
    for train, test in MSMT_FOLDERS:
        if (folder / train).is_dir() and (folder / test).is_dir():
            roots = {"train": train, "query": test, "gallery": test}
            lists = [_msmt_list(folder / f"list_{split}.txt", folder / root) for split, root in roots.items()]
            return DataSet(folder, train=lists[0], query=lists[1], gallery=lists[2])
    wanted = ", or ".join(f"{train}/ and {test}/" for train, test in MSMT_FOLDERS)
    raise MosError(f"{folder} has MSMT17's lists but not its pictures. Put {wanted} beside them.")


def _msmt_list(path: Path, root: Path) -> list[Crop]:
    crops, pictures = [], []
    for number, line in lines_in(path):
        if not (match := MSMT_LINE.fullmatch(line.strip())):
            example = "0000/0000_000_01_0303morning_0015_0.jpg 0"
            raise MosError(f"{path}, line {number}: expected a picture and its person, like {example!r}.")
        pictures.append(root / match[1])
        crops.append(Crop(pictures[-1], int(match[3]), int(match[2])))
    check_present(pictures, path)
    return crops


def read_sysu(folder: Path) -> DataSet | None:
    """SYSU-MM01. Its validation people train too. Seeded draws of the gallery stand in for `rand_perm_cam.mat`."""
    if not (folder / "exp" / "test_id.txt").is_file():
        return None
    if missing := [f"cam{camera}" for camera in SYSU_CAMERAS if not (folder / f"cam{camera}").is_dir()]:
        raise MosError(f"{folder} has SYSU-MM01's lists but not {', '.join(missing)}. Unpack all six cameras there.")
    train = [crop for split in ("train", "val") for shots in _sysu_shots(folder, split) for crop in shots]
    test = _sysu_shots(folder, "test")
    query = [crop for shots in test for crop in shots if crop.camera in SYSU_INFRARED]
    gallery = [crop for shots in test for crop in shots if crop.camera not in SYSU_INFRARED]

    def draw(cameras: tuple[int, ...], count: int, rng: RandomState) -> Split:
        searched = [shots for shots in test if shots[0].camera in cameras]
        return Split(query, [shots[n] for shots in searched for n in rng.permutation(len(shots))[:count]])

    protocols = [
        Protocol(f"SYSU-MM01 {place} {shot}, seeded draws", draw_splits(partial(draw, cameras, count)), infrared=True)
        for (place, cameras), (shot, count) in product(SYSU_GALLERIES.items(), SYSU_SHOTS.items())
    ]
    return DataSet(folder, train, query, gallery, protocols=protocols)


def _sysu_shots(folder: Path, split: str) -> list[list[Crop]]:
    """The crops of each person of a split in each camera that saw them."""
    people = sorted({int(person) for row in numbers_in(folder / "exp" / f"{split}_id.txt", ",", 1) for person in row})
    return [
        [Crop(path, person, camera) for path in pictures]
        for person, camera in product(people, SYSU_CAMERAS)
        if (pictures := pictures_in(folder / f"cam{camera}" / f"{person:04}"))
    ]
