import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.properties import quick, random_boxes, seeds
from tests.slow_maths import area, overlap, shared_area
from training.losses.dense import (
    BOX_WEIGHT,
    CELLS_PER_PERSON,
    IOU_POWER,
    LEAST_REACH,
    SCORE_POWER,
    assign,
    dense_losses,
)

CELLS = torch.cartesian_prod(*2 * [torch.arange(2.0, 32, 4)]).double()
NOBODY = torch.zeros(0, 4).double()


def random_picture(rng, people):
    """Each cell's logit and box, the people, and one ignored region."""
    reach = torch.tensor(rng.uniform(2, 9, (len(CELLS), 4)))
    boxes = torch.cat([CELLS - reach[:, :2], CELLS + reach[:, 2:]], 1)
    labels = torch.tensor(random_boxes(rng, people + 1) + rng.uniform(0, 0.4, (people + 1, 4)))
    return torch.tensor(rng.normal(size=len(CELLS))), boxes, labels[1:], labels[:1]


def inside(cell, box, reach):
    return all(abs(cell[i] - (box[i] + box[i + 2]) / 2) < max((box[i + 2] - box[i]) / 2, reach) for i in (0, 1))


def slow_assignment(logits, boxes, people):
    """{cell: (target score, person's box)} for the cells that someone owns."""
    scores, boxes, people, claims = logits.sigmoid().tolist(), boxes.tolist(), people.tolist(), {}
    for person in people:
        fits = {
            n: overlap(person, boxes[n]) for n, cell in enumerate(CELLS.tolist()) if inside(cell, person, LEAST_REACH)
        }
        aligned = [(scores[n] ** SCORE_POWER * fit**IOU_POWER, n) for n, fit in fits.items() if fit]
        for alignment, n in sorted(aligned, reverse=True)[:CELLS_PER_PERSON]:
            claims.setdefault(n, []).append((fits[n], alignment, person))
    won, assigned = {n: max(rivals) for n, rivals in claims.items()}, {}
    for n, (_, alignment, person) in won.items():
        fits, alignments, _ = zip(*(claim for claim in won.values() if claim[2] is person), strict=True)
        assigned[n] = alignment / max(alignments) * max(fits), person
    return assigned


def assign_one(scores, boxes, people):
    return (column[0] for column in assign(scores[None], boxes[None], CELLS, people[None]))


def giou(a, b):
    hull = area([min(a[0], b[0]), min(a[1], b[1]), max(a[2], b[2]), max(a[3], b[3])])
    return overlap(a, b) - (hull - (area(a) + area(b) - shared_area(a, b))) / hull


@quick
@given(seeds, st.integers(1, 4))
def test_assignment_equals_its_rules_written_out(seed, count):
    logits, boxes, people, _ = random_picture(np.random.default_rng(seed), count)
    targets, target_boxes = assign_one(logits.sigmoid(), boxes, people)
    owned = targets.nonzero()[:, 0].tolist()
    expected = slow_assignment(logits, boxes, people)
    assert {n: targets[n].item() for n in owned} == pytest.approx({n: target for n, (target, _) in expected.items()})
    assert [target_boxes[n].tolist() for n in owned] == [expected[n][1] for n in owned]


def test_a_person_between_the_cells_still_owns_some():
    sliver = torch.tensor([[7.0, 4, 9, 20]]).double()
    targets, _ = assign_one(torch.full((len(CELLS),), 0.5).double(), torch.cat([CELLS - 4, CELLS + 4], 1), sliver)
    assert not any(inside(cell, sliver[0], 0) for cell in CELLS)
    assert targets.max().item() == pytest.approx(16 / 80)


@quick
@given(seeds, st.lists(st.integers(0, 3), min_size=1, max_size=3))
def test_losses_equal_their_sums_written_out(seed, counts):
    rng = np.random.default_rng(seed)
    pictures = [random_picture(rng, count) for count in counts]
    focal = misfit = total = 0
    for logits, boxes, people, ignored in pictures:
        assigned = slow_assignment(logits, boxes, people)
        for n, (score, cell) in enumerate(zip(logits.sigmoid().tolist(), CELLS.tolist(), strict=True)):
            target, person = assigned.get(n, (0, None))
            if person or not inside(cell, ignored[0].tolist(), 0):
                focal -= (target * math.log(score) + (1 - target) * math.log(1 - score)) * (score - target) ** 2
            if person:
                misfit += target * (1 - giou(boxes[n].tolist(), person))
                total += target
    logits, boxes, people, ignored = zip(*pictures, strict=True)
    losses = dense_losses(torch.stack(logits), torch.stack(boxes), CELLS, list(people), list(ignored))
    expected = {"proposer_score": focal / max(total, 1), "proposer_box": BOX_WEIGHT * misfit / max(total, 1)}
    assert {name: loss.item() for name, loss in losses.items()} == pytest.approx(expected, rel=1e-5)


def test_an_empty_picture_lowers_every_score_and_moves_no_box():
    logits, boxes = (x[None].requires_grad_() for x in random_picture(np.random.default_rng(0), 0)[:2])
    losses = dense_losses(logits, boxes, CELLS, [NOBODY], [NOBODY])
    sum(losses.values()).backward()
    assert losses["proposer_box"] == 0
    assert (logits.grad > 0).all()
    assert not boxes.grad.any()
