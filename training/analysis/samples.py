"""Seeded samples of the crops under a path."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

from numpy.random import RandomState

from mos_model.errors import MosError
from training.data.recognise import find_data, read_data
from training.data.records import UNKNOWN, Crop, DataSet, Source, pictures_in
from training.data.scene_labels import known_people
from training.data.searches import scene_test

CROPS_EACH = 30

T = TypeVar("T")


def sample_crops(path: Path, count: int, seed: int) -> list[Source]:
    """Up to `count` crops of a data set, or of any folder of crops at any depth."""
    sources: list[Source]
    if data := find_data(path):
        sources = [crop.source for part in data for crop in _crops_of(part)]
    else:
        sources = [*pictures_in(path, "**/*")] if path.is_dir() else [path]
    if not sources:
        raise MosError(f"{path} holds no crops. Name a set of crops, or a folder with one person in each picture.")
    return _some(sources, count, RandomState(seed))


def sample_people(path: Path, count: int, seed: int) -> list[list[Crop]]:
    """Up to `count` people who have several crops, each with up to `CROPS_EACH` of them."""
    grouped, rng = defaultdict(list), RandomState(seed)
    for number, part in enumerate(read_data(path)):
        for crop in known_people(scene_test(part).scenes) or _crops_of(part):
            if crop.person != UNKNOWN:
                grouped[number, crop.person].append(crop)
    people = [crops for crops in grouped.values() if len(crops) > 1]
    if len(people) < 2:
        raise MosError(f"{path} lacks two people with several crops each. Name a data set with identities.")
    return [_some(crops, CROPS_EACH, rng) for crops in _some(people, count, rng)]


def _crops_of(data: DataSet) -> list[Crop]:
    """Its test crops, as in the supplement, if it has any."""
    tested = known_people(data.test.scenes) if data.test else data.query + data.gallery
    return list(dict.fromkeys(tested)) or data.train


def _some(items: Sequence[T], count: int, rng: RandomState) -> list[T]:
    return [items[n] for n in sorted(rng.permutation(len(items))[:count])]
