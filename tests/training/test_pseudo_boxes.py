import numpy as np
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from training.data.records import Scene
from training.memory import Memory
from training.pseudo_boxes import Found, PseudoBoxes, Thresholds

AXES = torch.eye(8)
BARE = Scene(b"", np.zeros((0, 4)), np.zeros(0, int))


def found(*rows):
    """Rows of a box's left edge, its score and its vector's axis."""
    lefts, scores, axes = np.array(rows).reshape(-1, 3).T
    return Found(np.float32(lefts[:, None] * [1, 0, 1, 0] + [0, 0, 10, 20]), scores, AXES[axes.astype(int)])


def started():
    memory = Memory(8)
    memory.fill(AXES[6:])
    return PseudoBoxes(2, Thresholds(0.95, 0.8, 0.3)), memory


def test_rows_follow_scene_numbers_past_empty_scenes_and_hard_cases_come_last():
    pseudo, memory = started()
    crowded = found((0, 0.99, 0), (1, 0.9, 3), (30, 0.9, 4), (60, 0.7, 5))
    pseudo.renew({10: found((5, 0.95, 1)), 3: found(), 2: crowded, 4: found((0, 0.8, 2))}, memory)
    assert_close(memory.vectors, AXES[[6, 7, 0, 1, 4, 2]])
    assert len(memory.groups.unique()) == 6
    assert [pseudo.labelled(n, BARE).people.tolist() for n in (2, 3, 4, 10)] == [[2], [], [], [3]]
    assert pseudo.labelled(10, BARE).boxes.tolist() == [[5, 0, 15, 20]]
    assert pseudo.notes() == {"pseudo_boxes": 2, "hard_cases": 2, "clusters": 0, "outliers": 2}


def test_a_box_that_is_found_again_keeps_a_fifth_of_what_training_left():
    pseudo, memory = started()
    pseudo.renew({0: found((0, 1, 0), (30, 1, 1), (60, 1, 1)), 1: found((0, 1, 2))}, memory)
    memory.vectors[2] = AXES[5]
    pseudo.renew({0: found((33, 1, 3), (1, 1, 4))}, memory)
    np.testing.assert_allclose(pseudo.boxes[:, 0], [33, 0.8])
    assert_close(memory.vectors[2:], F.normalize(torch.stack([AXES[3], 0.2 * AXES[5] + 0.8 * AXES[4]])))


def test_a_persons_boxes_share_a_group_and_the_first_clustering_sets_the_limit():
    pseudo, memory = started()
    pseudo.renew({}, memory)
    assert pseudo.limit.isnan()
    assert len(memory.vectors) == 2
    pseudo.renew({n: found((0, 1, 0), (30, 1, 1)) for n in range(6)}, memory)
    assert (memory.groups[2:].view(6, 2) == memory.groups[2:4]).all()
    assert (len(memory.groups.unique()), pseudo.limit) == (4, 0)
