"""Tiny labelled pictures: white people on black."""

import numpy as np
from PIL import Image


def draw(boxes=(), width=40, height=20):
    picture = np.zeros((height, width, 3), np.uint8)
    for x1, y1, x2, y2 in boxes:
        picture[y1:y2, x1:x2] = 255
    return picture


def save(path, picture=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(draw() if picture is None else picture).save(path, **options)
    return path


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path
