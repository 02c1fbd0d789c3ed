"""The parts that are fitted beside the loop, and the loss."""

import numpy as np
import torch

from tests.small_model import small_model
from tests.training.site.crowd import crops_of
from training.losses.views import view_loss
from training.site.detection import find_fixtures, fit_detection, wanted_margins
from training.site.holding import interpolate
from training.site.projection import DAMPING, DAMPING_PEOPLE, damping


def test_the_view_loss_equals_its_slow_form():
    torch.manual_seed(0)
    people, cameras = torch.tensor([0, 0, 1, 2, 2, 3, 4]), torch.tensor([0, 2, 0, 1, 2, 1, 2])
    logits, own, terms = torch.randn(5, 7), torch.tensor([0, 2, 3, 5, 6]), []
    for row, view in zip(logits, own, strict=True):
        mine, kept = people == people[view], torch.ones(7, dtype=torch.bool)
        for camera in set(cameras.tolist()) - set(cameras[mine].tolist()):
            kept[row.masked_fill(cameras != camera, -torch.inf).argmax()] = False
        terms.append((row[kept].logsumexp(0) - row[mine]).mean())
    torch.testing.assert_close(view_loss(logits, own, people, cameras), torch.stack(terms).mean())


def test_damping_shrinks_pose_and_camera_and_leaves_identity():
    people, cameras, poses = (grid.ravel() for grid in np.mgrid[:DAMPING_PEOPLE, :2, :2])
    vectors = torch.tensor(np.column_stack([people, cameras, poses, 0 * people]), dtype=torch.float32)
    variances = torch.tensor([0, 1 / 3 + 1 / 4, 1 / 3, 0])  # within a person, and for a camera its mean's too
    wanted = torch.diag((1 + DAMPING / 2 * variances / variances.mean()).rsqrt())
    torch.testing.assert_close(damping(vectors, people, cameras), wanted, atol=1e-5, rtol=0)


def test_interpolation_keeps_a_share_of_each_change():
    old, new = small_model(seed=0).embedder, small_model(seed=1).embedder
    wanted = 0.75 * old.trunk[0].qkv.weight + 0.25 * new.trunk[0].qkv.weight
    interpolate(new, old.state_dict(), 0.25)
    torch.testing.assert_close(new.trunk[0].qkv.weight, wanted)


def test_only_what_stays_unchanged_for_hours_is_a_fixture():
    hours = {
        "poster": (0, 0, np.arange(12) / 2),
        "someone who waits": (1, 100, np.arange(4) / 2),
        "a guard who comes back": (2, 200, np.array([0, 2, 4, 5.5])),
        "a queue at a counter": (None, 300, np.arange(12) / 2),
    }
    rows = [(name, look, left, hour) for name, (look, left, times) in hours.items() for hour in times]
    vectors = np.eye(40)[[4 + n if look is None else look for n, (_, look, _, _) in enumerate(rows)]]
    columns = {"time": [3600 * row[3] for row in rows], "box": [(row[2], 0, row[2] + 40, 90) for row in rows]}
    fixed = find_fixtures(vectors, crops_of([0] * len(rows), dated=[True] * len(rows), **columns))
    assert fixed.tolist() == [row[0] == "poster" for row in rows]
    assert not find_fixtures(vectors, crops_of([0] * len(rows), **columns)).any()


def test_detection_learns_to_accept_what_moves_and_to_reject_fixtures_in_its_own_domain():
    embedder, kinds = small_model(("source", "site")).embedder, np.arange(60) % 3
    mixtures = 3 * torch.randn(3, 32)[kinds] + 0.1 * torch.randn(60, 32)

    def margins(domain):
        return (embedder.embedding.person_logit(mixtures, domain) - embedder.threshold[domain]).detach().numpy()

    embedder.threshold += float(np.median(margins(0)))
    before, worst = margins(0), np.argsort([margins(0)[kinds == kind].mean() for kind in range(3)])
    moving, fixtures = kinds == worst[0], kinds == worst[2]
    assert (before[moving] < 0).all()
    assert (before[fixtures] > 0).all()
    fit_detection(embedder, 1, mixtures, wanted_margins(before, moving, fixtures))
    assert (margins(1)[moving] >= 0).all()
    assert (margins(1)[fixtures] < 0).all()
    assert np.array_equal(margins(0), before)
