"""Boxes in COCO's JSON (Lin et al. 2014), with the `person_id` that person-search tools add to it."""

import json
import logging
import re
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from mos_model.command import printable
from mos_model.errors import MosError
from training.data.records import UNKNOWN, DataSet, Scene
from training.data.scene_labels import check_present, check_slips, corners, fitted, known_people, picture_size
from training.data.searches import drawn_test

LABEL_FILES = ("annotations/instances*.json", "annotations/*.json", "*.json")
"""The first pattern that finds any is used."""
ROBOFLOW_FILES = ("train/_annotations.coco.json", "valid/_annotations.coco.json", "test/_annotations.coco.json")
MOST_FILES = 32
"""More are a folder of footage with a sidecar for each picture."""
OPENING, OPENING_BYTES = re.compile(rb'"(images|annotations|categories)"\s*:\s*\['), 2**16
HELD_OUT = re.compile(r"(?<![a-z])(val|valid|validation|test)(?![a-z])")
PERSON_NAMES = ("person", "pedestrian", "people", "human")

log = logging.getLogger(__name__)


def read_coco(path: Path) -> DataSet | None:
    """One file both trains and is scored. Among several, those named val or test are held out from training."""
    labelled = _label_files(path)
    if not labelled:
        return None
    folders = {file: _picture_folder(file, labels) for file, labels in labelled.items()}
    people: dict[object, int] = {}
    splits: dict[bool, list[Scene]] = {False: [], True: []}
    for file, folder in folders.items():
        absent = f"{file} lists {labelled[file]['images'][0]['file_name']}, which is in no folder beside it"
        if not any(folders.values()):
            raise MosError(f"{absent}. Unpack the pictures there, or into images/.")
        if folder:
            held_out = len(folders) > 1 and bool(HELD_OUT.search(str(file.relative_to(path)).lower()))
            splits[held_out] += _scenes(file, labelled[file], folder, people)
        else:
            log.info(printable(f"{absent}. Leaving that file out."))
    train, test = splits[False], splits[True]
    return DataSet(path, known_people(train), scenes=train, test=drawn_test(test) if test else None)


def _label_files(path: Path) -> dict[Path, dict[str, Any]]:
    choices = [sorted(path.glob(pattern)) for pattern in LABEL_FILES] + [[path / name for name in ROBOFLOW_FILES]]
    for files in [[path]] if path.suffix.lower() == ".json" and path.is_file() else choices:
        if len(files) <= MOST_FILES and (found := {file: labels for file in files if (labels := _parse(file))}):
            return found
    return {}


def _parse(file: Path) -> dict[str, Any] | None:
    """None for JSON of another kind. Outlines are dropped as they are read, since they are most of a file."""
    if not file.is_file() or file.name.startswith("."):
        return None
    with file.open("rb") as opened:
        if not OPENING.search(opened.read(OPENING_BYTES)):
            return None
    try:
        labels = json.loads(file.read_bytes(), object_hook=lambda entry: (entry.pop("segmentation", None), entry)[1])
    except (ValueError, RecursionError) as error:
        raise MosError(f"{file} is not whole JSON ({error}). Unpack or export it again.") from error
    if not (isinstance(labels, dict) and {"images", "annotations"} <= labels.keys()):
        return None
    if not (isinstance(images := labels["images"], list) and images):
        raise MosError(f"{file} lists no pictures. Export it again.")
    if not all(isinstance(image, dict) and isinstance(image.get("file_name"), str) for image in images):
        raise MosError(f"{file} has an image without a file_name. Export it again.")
    return labels


def _picture_folder(file: Path, labels: dict[str, Any]) -> Path | None:
    """`instances_val2017.json` has its pictures in `val2017/`; other tools have other habits."""
    root = file.parent.parent if file.parent.name == "annotations" else file.parent
    split = file.stem.rpartition("_")[2]
    folders = [root / name for name in (split, f"images/{split}", "images", "frames", "Image/SSM", "data", "")]
    names = [image["file_name"] for image in labels["images"]]
    return next((f for f in folders if f.is_dir() and any((f / name).is_file() for name in names)), None)


def _scenes(file: Path, labels: dict[str, Any], folder: Path, people: dict[object, int]) -> list[Scene]:
    """`people` numbers the identities, and grows."""
    pictures = [folder / image["file_name"] for image in labels["images"]]
    check_present(pictures, file)
    scenes, slips = [], list[str]()
    try:
        is_person = {kind["id"]: kind["name"].strip().lower() in PERSON_NAMES for kind in labels["categories"]}
        if not any(is_person.values()):
            raise MosError(f"{file} has no category named person. Rename the one that holds people.")
        by_image = _by_image(file, labels, is_person)
        for image, picture in zip(labels["images"], pictures, strict=True):
            size = picture_size(picture)
            if (stated := (image.get("width") or size[0], image.get("height") or size[1])) != size:
                sizes = f"{size[0]}×{size[1]}, and {file} says {stated[0]}×{stated[1]}"
                raise MosError(f"{picture} is {sizes}. Use the pictures that were labelled.")
            scenes.append(fitted(_scene(picture, by_image[image["id"]], is_person, people), size, slips))
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        cause = f"an entry lacks {error}" if isinstance(error, KeyError) else str(error)
        raise MosError(f"{file} is not COCO's JSON of boxes: {cause}. Export it again.") from error
    check_slips(slips, len(labels["annotations"]), file)
    return scenes


def _by_image(file: Path, labels: dict[str, Any], categories: dict[object, bool]) -> dict[object, list[dict[str, Any]]]:
    images, by_image = {image["id"] for image in labels["images"]}, defaultdict(list)
    if len(images) < len(labels["images"]):
        raise MosError(f"{file} gives two images one id. Export it again.")
    for label in labels["annotations"]:
        for key, known in (("image_id", images), ("category_id", categories)):
            if label[key] not in known:
                raise MosError(f"{file} has a box with the {key} {label[key]!r}, and no such entry. Export it again.")
        if len(label["bbox"]) != 4:
            raise ValueError("a bbox is not [x, y, width, height]")
        by_image[label["image_id"]].append(label)
    return by_image


def _scene(
    picture: Path, labels: list[dict[str, Any]], is_person: dict[object, bool], people: dict[object, int]
) -> Scene:
    found = corners([label["bbox"] for label in labels])
    person = np.array([is_person[label["category_id"]] for label in labels], bool)
    crowd = np.array([bool(label.get("iscrowd") or label.get("ignore")) for label in labels], bool)
    who = np.array([_identity(label, people) for label in labels], int)
    return Scene(picture, found[person & ~crowd], who[person & ~crowd], found[person & crowd], found[~person & ~crowd])


def _identity(label: dict[str, Any], people: dict[object, int]) -> int:
    name = label.get("person_id")
    if name in (None, "") or str(name).startswith("-") or not label.get("is_known", True):
        return UNKNOWN
    return people.setdefault(name, len(people))
