import json
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn
from torch.testing import assert_close

from mos_model.errors import MosError
from tests.faults import full_disk
from training import loop
from training.objectives.base import Objective, groups
from training.runs import claim

STEPS = 12


class Line(Objective):
    """Fits a line. Dropout and batch norm give it randomness and buffers for a resumed run to get wrong."""

    def __init__(self, stop_at=None, spoil=0.0, width=8):
        super().__init__()
        torch.manual_seed(0)
        self.net = nn.Sequential(nn.Linear(2, width), nn.BatchNorm1d(width), nn.Dropout(0.1), nn.Linear(width, 1))
        self.stop_at, self.spoil, self.history = stop_at, spoil, []

    def parameter_groups(self):
        return groups(self.parameters(), rate=0.05, decay=0.01)

    def draw(self, rng):
        return torch.tensor(rng.normal(size=(32, 2)), dtype=torch.float32)

    def losses(self, batch, progress):
        if len(self.history) == self.stop_at:
            raise KeyboardInterrupt
        error = (self.net(batch)[:, 0].float() - batch.sum(1)).square().mean()
        self.history.append(error.item())
        return {"error": error + self.spoil}

    def finish(self, rng):
        pass

    def notes(self):
        return {"kind": "line"}


@pytest.fixture(autouse=True)
def _log_often(monkeypatch):
    monkeypatch.setattr(loop, "LOG_EVERY", 5)


def fit(objective, folder, steps=STEPS, seed=1):
    folder.mkdir(exist_ok=True)
    loop.fit([objective], steps, seed, folder, torch.device("cpu"))
    return objective


def log_of(folder):
    return [json.loads(line) for line in (folder / loop.METRICS_NAME).read_text().splitlines()]


def test_training_lowers_the_loss_and_logs_its_means(tmp_path):
    line = fit(Line(), tmp_path, steps=32)
    assert np.mean(line.history[-5:]) < line.history[0] / 5
    assert not line.training
    assert log_of(tmp_path) == [
        {"step": end, "error": pytest.approx(np.mean(line.history[start:end]), abs=1e-4), "kind": "line"}
        for start, end in pairwise([*range(0, 32, 5), 32])
    ]


def test_a_run_with_a_deadline_skips_steps_and_ends_its_schedule(tmp_path, monkeypatch):
    line, scheduled = Line(), []
    monkeypatch.setattr(loop, "time", SimpleNamespace(monotonic=lambda: len(line.history)))  # a second for each step
    for _ in range(2):
        loop.fit([line], 100, 0, tmp_path, torch.device("cpu"), lambda step, _: scheduled.append(step) or 1, deadline=4)
    assert scheduled == [0, 25, 50, 75]
    assert [entry["step"] for entry in log_of(tmp_path)] == [100]


def test_the_seed_decides_the_run(tmp_path):
    first, again, other = (fit(Line(), tmp_path / str(n), 3, seed).history for n, seed in enumerate([1, 1, 2]))
    assert first == again != other


@pytest.mark.parametrize("stop_at", [1, 7])
def test_a_resumed_run_equals_an_unbroken_one_bit_for_bit(tmp_path, monkeypatch, stop_at):
    unbroken = fit(Line(), tmp_path / "unbroken")
    with monkeypatch.context() as patch:
        patch.setattr(loop, "SAVE_EVERY_S", -1)
        with pytest.raises(KeyboardInterrupt):
            fit(Line(stop_at), tmp_path / "broken")
    resumed = fit(Line(), tmp_path / "broken")
    assert resumed.history == unbroken.history[stop_at:]
    assert_close(resumed.state_dict(), unbroken.state_dict(), rtol=0, atol=0)
    assert [line["step"] for line in log_of(tmp_path / "broken")] == [5, 10, 12]


def test_lines_of_unsaved_steps_and_a_torn_line_leave_the_log(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        fit(Line(stop_at=7), tmp_path)
    with (tmp_path / loop.METRICS_NAME).open("a") as log:
        log.write('{"step": 1')
    fit(Line(), tmp_path)
    assert [line["step"] for line in log_of(tmp_path)] == [5, 10, 12]


def test_a_full_disk_is_named_and_the_run_carries_on_from_its_last_state(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "SAVE_EVERY_S", -1)
    unbroken = fit(Line(), tmp_path / "unbroken")
    with pytest.raises(KeyboardInterrupt):
        fit(Line(stop_at=7), tmp_path / "full")
    with pytest.raises(OSError, match=loop.STATE_NAME), full_disk(1000):
        fit(Line(), tmp_path / "full")
    assert fit(Line(), tmp_path / "full").history == unbroken.history[7:]


def test_what_a_killed_run_left_is_cleared(tmp_path):
    (left := tmp_path / ".7.partial.run.json").write_text("{")
    with claim(tmp_path, {}):
        assert not left.exists()


def test_a_finished_run_is_loaded_and_not_trained_again(tmp_path):
    first, second = fit(Line(), tmp_path), fit(Line(), tmp_path)
    assert second.history == []
    assert_close(second.state_dict(), first.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_non_finite_loss_stops_the_run_before_it_does_harm(tmp_path, value):
    saved = fit(Line(), tmp_path, steps=3)
    state, spoilt = (tmp_path / loop.STATE_NAME).read_bytes(), Line(spoil=value)
    with pytest.raises(MosError, match=f"error loss is {value} at step 4"):
        fit(spoilt, tmp_path)
    assert (tmp_path / loop.STATE_NAME).read_bytes() == state
    assert_close(list(spoilt.parameters()), list(saved.parameters()), rtol=0, atol=0)


@pytest.mark.parametrize(("length", "width"), [(-1, 8), (None, 4)], ids=["truncated", "another model"])
def test_a_state_that_does_not_fit_is_refused(tmp_path, length, width):
    fit(Line(), tmp_path, steps=1)
    state = tmp_path / loop.STATE_NAME
    state.write_bytes(state.read_bytes()[:length])
    with pytest.raises(MosError, match="another --out"):
        fit(Line(width=width), tmp_path)


def test_the_rate_rises_in_a_line_and_falls_in_half_a_cosine():
    rise = round(1000 * loop.WARM_UP)
    fall = (1 + np.cos(np.linspace(0, np.pi, 1000 - rise, endpoint=False))) / 2
    expected = [*np.arange(1, rise + 1) / rise, *loop.LAST_RATE + (1 - loop.LAST_RATE) * fall]
    assert [loop.rate_factor(step, 1000) for step in range(1000)] == pytest.approx(expected)


def test_runs_of_any_length_have_usable_rates():
    assert all(0 < loop.rate_factor(step, steps) <= 1 for steps in range(1, 40) for step in range(steps))
