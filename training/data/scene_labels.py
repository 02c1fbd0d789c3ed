"""What the readers of scenes share: checking labels against their pictures, and cutting people out."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import ExifTags

from index.media.pictures import MediaError, open_picture
from mos_model import boxes
from mos_model.errors import MosError
from training.data.records import UNKNOWN, Crop, Cutout, Scene

SIDEWAYS_ORIENTATIONS = (5, 6, 7, 8)
WHOLE_ENDINGS = (b"\xff\xd9", b"\x60\x82")
"""The last bytes of a JPEG and of a PNG that were not cut short."""
SLIPS = 0.01
"""Published sets hold a few wrong labels. More than this share means that the files do not belong together."""


def picture_size(path: Path) -> tuple[int, int]:
    """The upright width and height. Only a picture that may have been cut short is decoded."""
    try:
        with open_picture(path) as image, path.open("rb") as file:
            file.seek(-2, os.SEEK_END)
            if file.read() not in WHOLE_ENDINGS:
                image.load()
            sideways = image.getexif().get(ExifTags.Base.Orientation) in SIDEWAYS_ORIENTATIONS
            return image.size[::-1] if sideways else image.size
    except MediaError as error:
        raise MosError(f"Cannot read {path}: {error}. Repair or remove it.") from error


def corners(rows: object) -> np.ndarray:
    """Boxes from rows of (x, y, width, height). They are cast first, since MATLAB's small integers would wrap."""
    table = np.array(rows, np.float64).reshape(-1, 4)
    if not np.isfinite(table).all():
        raise ValueError("a box is not four numbers")
    return np.hstack([table[:, :2], table[:, :2] + table[:, 2:]]).astype(np.float32)


def check_present(pictures: Sequence[Path], labels: Path) -> None:
    if missing := [picture for picture in pictures if not picture.is_file()]:
        share = f"{len(missing)} of the {len(pictures)} pictures that {labels} lists"
        raise MosError(f"{missing[0]} is missing ({share}). Unpack the whole data set.")


def fitted(scene: Scene, size: tuple[int, int], slips: list[str]) -> Scene:
    """Without its empty boxes and those off the picture, which are noted in `slips`.

    The others may overhang it, as they do in the published protocols.
    """
    on_it = boxes.areas(boxes.clip(scene.boxes, *size)) > 0
    outside = scene.boxes[~on_it & (boxes.areas(scene.boxes) > 0)].round().astype(int).tolist()
    slips.extend(f"the box {box} lies outside {scene.source!s}, which is {size[0]}×{size[1]}" for box in outside)
    return replace(scene, boxes=scene.boxes[on_it], people=scene.people[on_it])


def check_slips(slips: list[str], of: int, labels: Path) -> None:
    if len(slips) > SLIPS * of:
        raise MosError(f"{labels} has {len(slips)} of {of} labels wrong: {slips[0]}. Use the set's original files.")


def checked(scenes: dict[Path, Scene], labels: Path) -> list[Scene]:
    """Scenes by their pictures, all of which must be whole, and fit the boxes that `labels` gave them."""
    if not scenes:
        raise MosError(f"{labels} lists no pictures. Use the set's original files.")
    check_present(list(scenes), labels)
    slips: list[str] = []
    kept = [fitted(scene, picture_size(picture), slips) for picture, scene in scenes.items()]
    check_slips(slips, sum(len(scene.boxes) for scene in scenes.values()), labels)
    return kept


def unlabelled(picture: Path, camera: int = UNKNOWN) -> Scene:
    picture_size(picture)  # refuses a damaged one
    return Scene(picture, boxes.no_boxes(), np.zeros(0, int), camera=camera)


def cut_out(scene: Scene, box: np.ndarray, person: int) -> Crop:
    return Crop(Cutout(scene.source, tuple(box.tolist())), person, scene.camera)


def known_people(scenes: Sequence[Scene]) -> list[Crop]:
    """A crop of each box that has an identity."""
    return [
        cut_out(scene, box, person)
        for scene in scenes
        for box, person in zip(scene.boxes, scene.people.tolist(), strict=True)
        if person != UNKNOWN
    ]
