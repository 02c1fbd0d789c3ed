"""Drawn people for the commands to train on, and a way to call them."""

import numpy as np
import torch

from tests.training.data.drawing import save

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
