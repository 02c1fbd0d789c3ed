"""Drawn people for the commands to train on, and a way to call them."""

import numpy as np
import torch

from tests.training.data.drawing import save, write

PEOPLE = 6


def figure(person, rng):
    colours = np.random.default_rng(person).integers(0, 256, (2, 1, 3))
    return (colours.repeat(16, 0).repeat(16, 1) + rng.normal(0, 20, (32, 16, 3))).clip(0, 255).astype(np.uint8)


def write_crops(folder, rng, people=range(PEOPLE)):
    """A data set laid out as Market-1501, with four crops of each person in each split."""
    for split in ("bounding_box_train", "query", "bounding_box_test"):
        for person in people:
            for shot in range(4):
                save(folder / f"{split}/{person + 1:04}_c{shot % 2 + 1}_{shot}.png", figure(person, rng))
    return folder


def call(command, *arguments):
    return command.main(list(map(str, arguments)))


def changed(before, after):
    old, new = before.state_dict(), after.state_dict()
    return {name for name in old if not torch.equal(old[name], new[name])}


def street(people, rng):
    """A 128×64 scene with up to four figures in a row, and their boxes."""
    scene, boxes = np.full((64, 128, 3), 90, np.uint8), []
    for place, person in zip(rng.permutation(4), people, strict=False):
        x, y = 32 * place + rng.integers(16), rng.integers(32)
        scene[y : y + 32, x : x + 16] = figure(person, rng)
        boxes.append([x, y, x + 16, y + 32])
    return scene, np.array(boxes, np.float32).reshape(-1, 4)


def write_streets(folder, rng, frames=8):
    """A sequence laid out as MOT's, at a frame a second. Its last frame shows nobody."""
    rows = []
    for frame in range(1, frames + 1):
        people = rng.permutation(3)[: 2 * (frame < frames)]
        scene, boxes = street(people, rng)
        save(folder / f"img1/{frame:06}.png", scene)
        rows += [f"{frame},{p + 1},{x + 1},{y + 1},16,32,1" for p, (x, y, _, _) in zip(people, boxes, strict=True)]
    write(folder / "gt/gt.txt", "\n".join(rows))
    write(folder / "seqinfo.ini", "[Sequence]\nframeRate=1")
    return folder
