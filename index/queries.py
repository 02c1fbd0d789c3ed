"""Deciding which part of a picture is the person to search for."""

from pathlib import Path

import numpy as np

from export.bundle import Bundle
from index.answers import Box
from index.media import isolated
from index.media.pictures import MediaError, read_picture
from index.sightings import sight
from mos_model import boxes
from mos_model.errors import MosError

Picture = str | Path | bytes | np.ndarray
"""A file, a file's content, or (height, width, 3) RGB bytes."""

NARROW_PX, UPRIGHT, TINY_PX = 300, 1.5, 200
MOST_OF_IT = 0.5
SURE = 0.35
SMALLEST_BOX_PX = 4


class ChoosePersonError(MosError):
    """The picture holds several people, or nobody was found. `people` are their boxes, from left to right."""

    def __init__(self, people: list[Box]) -> None:
        self.people = people
        choices = "  ".join("--box " + ",".join(f"{edge:.0f}" for edge in box) for box in people)
        super().__init__(
            f"It shows {len(people)} people. Choose one, from left to right: {choices}"
            if people
            else "Nobody was found in it. Mark the person with --box X1,Y1,X2,Y2, or use all of it with --whole."
        )


def load_picture(picture: Picture) -> np.ndarray:
    if isinstance(picture, np.ndarray):
        if picture.dtype != np.uint8 or picture.shape[2:] != (3,) or not picture.size:
            raise MosError("A picture given as an array must be (height, width, 3) RGB bytes.")
        return picture
    try:
        # An upload must not take its server down. A command has less to lose than a decoder's start would cost it.
        return isolated.read_picture(picture) if isinstance(picture, bytes) else read_picture(Path(picture))
    except MediaError as error:
        raise MosError(f"The picture cannot be read: {error}. Choose another.") from error


def people_in(bundle: Bundle, pixels: np.ndarray) -> list[Box]:
    """From left to right. Doubtful boxes count only where there are no sure ones."""
    scene = sight(bundle, pixels, 0, None)
    accepted = scene.margins >= 0
    sure = accepted & (scene.confidences >= SURE)
    return sorted((x1, y1, x2, y2) for x1, y1, x2, y2 in scene.boxes[sure if sure.any() else accepted].round().tolist())


def person_pixels(bundle: Bundle, pixels: np.ndarray, box: Box | None) -> np.ndarray:
    height, width = pixels.shape[:2]
    if box is not None:
        inside = boxes.clip(np.array(box, float), width, height)
        if not (boxes.sizes(inside) >= SMALLEST_BOX_PX).all():
            raise MosError(f"The box holds too little of the {width}×{height} picture. Give X1,Y1,X2,Y2 in its pixels.")
        return boxes.cut(pixels, inside)
    if (width < NARROW_PX and height >= UPRIGHT * width) or max(width, height) < TINY_PX:
        return pixels
    people = people_in(bundle, pixels)
    if any(boxes.areas(np.array(person)) > MOST_OF_IT * width * height for person in people):
        return pixels
    if len(people) != 1:
        raise ChoosePersonError(people)
    return boxes.cut(pixels, np.array(people[0]))
