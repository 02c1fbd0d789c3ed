"""CUHK-SYSU (Xiao et al. 2017). Its structs are read by position, as SeqNet (Li and Miao 2021) reads them."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from mos_model.errors import MosError
from training.data.matlab import parsing, structs, variable
from training.data.records import UNKNOWN, Crop, DataSet, Scene, SceneProtocol, SceneTest, Search, pictures_in
from training.data.scene_labels import check_slips, checked, corners, cut_out, known_people, unlabelled

PICTURES, IMAGES, POOL = "Image/SSM", "annotation/Images.mat", "annotation/pool.mat"
LISTS = "annotation/test/train_test"
GALLERY_SIZES = (100, 50, 500, 1000, 2000, 4000)
"""The standard one first."""

Place = tuple[str, np.ndarray]
"""A picture's name, and a box in it."""


def read_cuhk_sysu(folder: Path) -> DataSet | None:
    """The first gallery's file is read and checked here, and the others when they are scored."""
    if not _is_cuhk_sysu(folder):
        return None
    files = {size: path for size in GALLERY_SIZES if (path := folder / LISTS / f"TestG{size}.mat").is_file()}
    if not files:
        raise MosError(f"{folder / LISTS / f'TestG{GALLERY_SIZES[0]}.mat'} is missing. Unpack the whole data set.")
    train, test = _splits(folder)
    _identify(train, _training_people(folder / LISTS / "Train.mat"), folder / LISTS / "Train.mat", "training")

    names, (standard, first) = list(test), next(iter(files.items()))
    listed = list(_lists(first, names))
    if not listed:
        raise MosError(f"{first} lists no queries. Unpack it again.")
    people = [[query, *((names[n], box) for n, (box,) in search.targets)] for query, search in listed]
    _identify(test, people, first, "test")
    queries = [cut_out(test[name], box, person) for person, ((name, box), _) in enumerate(listed)]

    def searches(size: int) -> Iterable[Search]:
        return [search for _, search in listed] if size == standard else _searches(files[size], names, queries, test)

    protocols = [SceneProtocol(f"CUHK-SYSU, gallery of {size}", partial(searches, size), size) for size in files]
    scenes = list(train.values())
    return DataSet(folder, known_people(scenes), scenes=scenes, test=SceneTest([*test.values()], queries, protocols))


def unlabelled_cuhk_sysu(folder: Path) -> list[Scene] | None:
    if not _is_cuhk_sysu(folder):
        return None
    pool = set(_pool(folder))
    if not (scenes := [unlabelled(path) for path in pictures_in(folder / PICTURES) if path.name not in pool]):
        raise MosError(f"{folder / PICTURES} holds no training pictures. Unpack the whole data set.")
    return scenes


def _is_cuhk_sysu(folder: Path) -> bool:
    return any((folder / name).exists() for name in (IMAGES, POOL, LISTS))


def _pool(folder: Path) -> list[str]:
    """The names of the test pictures."""
    with parsing(folder / POOL):
        return [str(cell.item()) for cell in variable(folder / POOL, "pool").ravel()]


def _splits(folder: Path) -> tuple[dict[str, Scene], dict[str, Scene]]:
    """The training and the test scenes by name, as yet with no identities."""
    pool, scenes = _pool(folder), {}
    with parsing(folder / IMAGES):
        for name, _, labels in variable(folder / IMAGES, "Img").ravel():
            if (picture := folder / PICTURES / name.item()).name != name.item():
                raise ValueError(f"{name.item()!r} is not a picture's name")
            found = corners([label[0] for label in labels.ravel()])
            scenes[picture] = Scene(picture, found, np.full(len(found), UNKNOWN))
    named = dict(zip((picture.name for picture in scenes), checked(scenes, folder / IMAGES), strict=True))
    if strays := [name for name in pool if name not in named]:
        raise MosError(f"{folder / POOL} lists {strays[0]}, which Images.mat lacks. Use the set's original files.")
    test = {name: named[name] for name in pool}
    return {name: scene for name, scene in named.items() if name not in test}, test


def _training_people(path: Path) -> list[list[Place]]:
    with parsing(path):
        people = [cell.ravel()[0][2].ravel() for cell in variable(path, "Train").ravel()]
        return [[_place(entry) for entry in entries] for entries in people]


def _place(entry: np.void) -> Place:
    return entry[0].item(), corners(entry[1])[0]


def _identify(scenes: dict[str, Scene], people: list[list[Place]], path: Path, split: str) -> None:
    """Give each person's number to the boxes that equal theirs."""
    slips = []
    for person, places in enumerate(people):
        for name, box in places:
            if name not in scenes:
                raise MosError(f"{path} lists {name}, which is not a {split} picture. Use the set's original files.")
            if (same := (scenes[name].boxes == box).all(1)).any():
                scenes[name].people[same.argmax()] = person
            else:
                slips.append(f"Images.mat has no box {box.astype(int).tolist()} in {name}")
    check_slips(slips, sum(map(len, people)), path)


def _lists(path: Path, names: list[str]) -> Iterator[tuple[Place, Search]]:
    """Each query, with its gallery. An entry with no box does not hold the person."""
    numbers = {name: number for number, name in enumerate(names)}
    with parsing(path):
        for asked in structs(path, path.stem):
            query, gallery = asked[0], asked[1]
            listed, labels = (gallery[field].ravel() for field in gallery.dtype.names[:2])
            try:
                searched = np.array([numbers[name.item()] for name in listed], int)
            except KeyError as error:
                raise MosError(f"{path} lists {error}, which pool.mat lacks. Use the set's original files.") from None
            targets = [(int(searched[n]), corners(label)[:1]) for n, label in enumerate(labels) if label.size]
            yield _place(query.ravel()[0]), Search(searched, targets)


def _searches(path: Path, names: list[str], queries: list[Crop], test: dict[str, Scene]) -> Iterator[Search]:
    """Of another gallery size, which must ask the same queries."""
    asked = []
    for person, ((name, box), search) in enumerate(_lists(path, names)):
        asked.append(cut_out(test[name], box, person) if name in test else None)
        if asked[-1:] != queries[person : person + 1]:
            break
        yield search
    if asked != queries:
        raise MosError(f"{path} has other queries than the lists beside it. Use the set's original files.")
