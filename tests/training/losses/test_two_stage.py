import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from mos_model.rpn import Proposals
from tests.properties import quick
from tests.slow_maths import area, overlap, shared_area
from training.losses.two_stage import BACKGROUND, NEITHER, Truth, anchor_losses, match


def some_boxes(count, rng):
    corners = rng.integers(0, 12, (count, 2))
    return torch.tensor(np.column_stack([corners, corners + rng.integers(6, 14, (count, 2))]), dtype=torch.float32)


@quick
@given(st.integers(0, 1000), st.integers(0, 3), st.integers(0, 1), st.booleans())
def test_matching_follows_the_rules_box_by_box(seed, people, ignored, keep_best):
    rng = np.random.default_rng(seed)
    boxes = torch.cat([some_boxes(20, rng), 100 + some_boxes(2, rng)])
    truth = Truth(some_boxes(people, rng), torch.arange(people), some_boxes(ignored, rng))
    table = [[overlap(box, person) for person in truth.boxes] for box in boxes]
    wanted = []
    for box, fits in zip(boxes, table, strict=True):
        fits_best = any(0 < fit == max(row[person] for row in table) for person, fit in enumerate(fits))
        if max(fits, default=0) >= 0.699 or (keep_best and fits_best):
            wanted.append(fits.index(max(fits)))
        elif max(fits, default=0) >= 0.301 or any(shared_area(box, i) > area(box) / 2 for i in truth.ignored):
            wanted.append(NEITHER)
        else:
            wanted.append(BACKGROUND)
    assert match(boxes, truth, 0.699, 0.301, keep_best).tolist() == wanted


def test_the_anchor_losses_are_faster_rcnn_s():
    anchors = torch.tensor([[0.0, 0, 10, 20], [0, 0, 10, 10], [50, 50, 60, 60]])
    logits, deltas = torch.randn(1, 3), torch.zeros(1, 3, 4)
    truth = Truth(torch.tensor([[0.5, 0, 10.5, 25]]), torch.tensor([0]), torch.zeros(0, 4))
    losses = anchor_losses(Proposals([], torch.ones(1, 2), anchors, logits, deltas), [truth])
    assert_close(losses["anchor_class"], (F.softplus(-logits[0, 0]) + F.softplus(logits[0, 2])) / 2)
    errors = 4.5 * 0.05**2, 0.125 - 1 / 18, np.log(1.25) - 1 / 18
    assert float(losses["anchor_box"]) == pytest.approx(sum(errors) / 2, rel=1e-4)
