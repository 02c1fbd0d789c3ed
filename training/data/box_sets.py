"""Pictures with boxes and no identities. A reader returns None for a folder that is not its kind."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from mos_model.errors import MosError
from training.data.records import UNKNOWN, DataSet, Scene, numbers_in, pictures_in
from training.data.scene_labels import picture_size

YOLO_PERSON, YOLO_IGNORED = 0, -1


def _scene(picture: Path, people: list[list[float]], ignored: list[list[float]], objects: list[list[float]]) -> Scene:
    arrays = [np.array(boxes, np.float32).reshape(-1, 4) for boxes in (people, ignored, objects)]
    return Scene(picture, arrays[0], np.full(len(people), UNKNOWN), arrays[1], arrays[2])


def read_yolo(folder: Path) -> DataSet | None:
    """`images/` beside `labels/`, or one split under them. Class 0 is a person, and class -1 a region to ignore."""
    if folder.parent.name == "images":
        images, labels = folder, folder.parent.with_name("labels") / folder.name
    else:
        images, labels = folder / "images", folder / "labels"
    if not (images.is_dir() and labels.is_dir()):
        return None
    pictures = pictures_in(images, "**/*")
    return DataSet(
        folder, scenes=[_yolo_scene(p, labels / p.relative_to(images).with_suffix(".txt")) for p in pictures]
    )


def _yolo_scene(picture: Path, label: Path) -> Scene:
    width, height = picture_size(picture)
    people: list[list[float]] = []
    ignored: list[list[float]] = []
    objects: list[list[float]] = []
    for kind, x, y, w, h, *rest in numbers_in(label, None, 5) if label.exists() else ():
        # After a box there may be a confidence, or key points with a visibility each. Anything else is an outline.
        key_points = len(rest) % 3 == 0 and set(rest[2::3]) <= {0, 1, 2}
        if not (len(rest) == 1 or key_points) or max(x, y, w, h) > 1.5:
            raise MosError(f"{label}: a row must be `class x y width height`, in shares of the picture's size.")
        box = [(x - w / 2) * width, (y - h / 2) * height, (x + w / 2) * width, (y + h / 2) * height]
        (people if kind == YOLO_PERSON else ignored if kind == YOLO_IGNORED else objects).append(box)
    return _scene(picture, people, ignored, objects)


def read_voc(folder: Path) -> DataSet | None:
    """`Annotations/` beside `JPEGImages/`. A person marked difficult is ignored."""
    if not ((folder / "Annotations").is_dir() and (folder / "JPEGImages").is_dir()):
        return None
    labelled = [(p, folder / "Annotations" / f"{p.stem}.xml") for p in pictures_in(folder / "JPEGImages")]
    return DataSet(folder, scenes=[_voc_scene(picture, label) for picture, label in labelled if label.exists()])


def _voc_scene(picture: Path, label: Path) -> Scene:
    picture_size(picture)  # refuses a damaged one
    people: list[list[float]] = []
    ignored: list[list[float]] = []
    objects: list[list[float]] = []
    try:
        for thing in ElementTree.parse(label).findall("object"):
            x1, y1, x2, y2 = (float(thing.findtext(f"bndbox/{edge}", "")) for edge in ("xmin", "ymin", "xmax", "ymax"))
            person = thing.findtext("name", "").strip().lower() == "person"
            difficult = thing.findtext("difficult", "").strip() == "1"
            (objects if not person else ignored if difficult else people).append([x1 - 1, y1 - 1, x2, y2])
    except (ElementTree.ParseError, ValueError) as error:
        raise MosError(f"{label} is not a whole VOC annotation ({error}). Repair or remove it.") from error
    return _scene(picture, people, ignored, objects)
