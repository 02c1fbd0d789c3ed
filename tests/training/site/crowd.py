"""Made-up people as vectors and as drawn crops, whose two cameras differ more than they do."""

import numpy as np

from tests.training.data.drawing import save
from tests.training.figures import figure
from training.site.sample import Sample, Seen


def crops_of(cameras, strangers=(), **columns):
    """One appearance of one crop for each row."""
    sample = Sample()
    rows = (dict(zip(columns, row[1:], strict=True)) for row in zip(cameras, *columns.values(), strict=True))
    sample.add("", {n: Seen([b""], str(cameras[n]), **row) for n, row in enumerate(rows)}, strangers)
    return sample.crops()


def unit(vectors):
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)


def crowd(people, rng, cameras=2, each=3, pose=0.5, bias=1.5, width=128):
    """Vectors, people and cameras. `pose` is how much a person's look changes between cameras."""
    who, where = (grid.ravel().repeat(each) for grid in np.mgrid[:people, :cameras])
    views, normal = who * cameras + where, lambda rows: rng.normal(size=(rows, width))
    looks = normal(people)[who] + pose * normal(people * cameras)[views] + 0.4 * normal(len(who))
    return unit(looks + bias * normal(cameras)[where]), who, where


def write_site(folder, people, cameras=2, each=2):
    rng = np.random.default_rng(0)
    for person in people:
        for camera in range(cameras):
            for shot in range(each):
                tinted = figure(person, rng) * 0.7 + camera * np.array([70, 30, 0])
                save(folder / f"camera{camera}/{person}-{shot}.png", tinted.astype(np.uint8))
    return folder
