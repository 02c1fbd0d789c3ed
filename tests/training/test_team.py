"""Training in two processes, under the real `torchrun`."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from mos_model.checkpoint import load_checkpoint
from tests.ports import free_port
from tests.small_model import saved, small_model, small_paper_model
from tests.training.figures import call, changed, write_crops, write_streets
from tests.training.teamwork import RATE, Forked
from training import adapt, loop
from training.drawing import draw_batches

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Gloo is told to use Linux's loopback")


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    folder = tmp_path_factory.mktemp("team")
    write_streets(folder / "streets", np.random.default_rng(0))
    write_crops(folder / "crops", np.random.default_rng(0), range(4))
    saved(small_model(), folder / "compact.safetensors")
    saved(small_paper_model(), folder / "paper.safetensors")
    return folder


@pytest.fixture(scope="module")
def ranks(work):
    """What `teamwork.py` found in each process."""
    torchrun = f"-m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port {free_port()}"
    done = subprocess.run(
        [sys.executable, *torchrun.split(), "-m", "tests.training.teamwork", work],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return [torch.load(work / f"{rank}.pt") for rank in range(2)]


def test_a_step_follows_the_mean_of_the_processes_gradients(ranks, work):
    copies, errors = [Forked(0), Forked(0)], []
    for rank, copy in enumerate(copies):
        copy.rank = rank
        errors.append(copy.losses(*ranks[rank]["step"]["batches"], 0)["error"])
        errors[-1].backward()

    expected = Forked(0)
    with torch.no_grad():
        first, second = (copy.classifier.weight for copy in copies)
        expected.classifier.weight[[0, 1, 3]] = torch.stack([first[0], second[1], (first[3] + second[3]) / 2])
        for mean, a, b in zip(expected.buffers(), *(copy.buffers() for copy in copies), strict=True):
            mean.copy_((a + b) / 2)
        for weight, *own in zip(expected.parameters(), *(copy.parameters() for copy in copies), strict=True):
            if gradients := [parameter.grad for parameter in own if parameter.grad is not None]:
                weight -= RATE * (sum(gradients) / 2 + 0.5 * weight)
    for results in ranks:
        assert_close(results["step"]["state"], expected.state_dict())
    logged = json.loads((work / "step" / loop.METRICS_NAME).read_text())
    assert logged == {"step": 1, "error": pytest.approx(sum(errors).item() / 2, abs=1e-4)}


def test_each_process_draws_its_own_batches_and_the_leader_those_of_a_lone_run(ranks):
    (first,), (second,) = (results["step"]["batches"] for results in ranks)
    ((alone,),) = draw_batches([Forked(0)], range(1), 0, loaders=0)
    assert torch.equal(first, alone)
    assert torch.equal(first, Forked(0).draw(np.random.default_rng([0, 0, 0])))
    assert not torch.equal(first, second)


def test_all_end_when_one_is_out_of_time(ranks):
    assert [len(results["late"]["batches"]) for results in ranks] == [1, 1]


@pytest.mark.parametrize("run", ["whole", "paper"])
def test_the_processes_end_with_one_model_and_only_the_leader_speaks(ranks, run):
    leader, other = (results[run] for results in ranks)
    assert (leader["code"], other["code"], "Training" in other["said"], "Saved" in other["said"]) == (
        0,
        0,
        False,
        False,
    )
    assert "on the CPU, in 2 processes." in leader["said"]
    learnt = [{name: t for name, t in results["state"].items() if t.is_floating_point()} for results in (leader, other)]
    assert_close(*learnt, rtol=0, atol=0)


def test_a_stopped_run_ends_as_an_unbroken_one(ranks, work):
    assert [(results["stopped"]["code"], results["resumed"]["code"]) for results in ranks] == [(130, 0)] * 2
    assert "| 1/2 [" in ranks[0]["resumed"]["said"].split("\r")[1]
    whole, resumed = (load_checkpoint(work / name / "model.safetensors") for name in ("whole", "broken"))
    assert not changed(whole, resumed)
    assert "embedder.mixture.router.gate.weight" in changed(small_model(), whole)


@pytest.mark.parametrize(
    ("run", "words"), [("unlike", ["different options"] * 2), ("refused", ["holds other files", "Another process"])]
)
def test_a_mistake_gets_one_line_in_each_process(ranks, run, words):
    for results, expected in zip(ranks, words, strict=True):
        (line,) = results[run]["said"].splitlines()
        assert (results[run]["code"], expected in line) == (1, True)


@pytest.mark.parametrize("with_source", [False, True])
def test_adaptation_is_refused_in_one_line(work, tmp_path, monkeypatch, capsys, with_source):
    monkeypatch.setenv("TORCHELASTIC_RUN_ID", "none")
    monkeypatch.setenv("WORLD_SIZE", "2")
    crops = work / "crops"
    options = "--model", work / "compact.safetensors", "--out", tmp_path / "out", *["--source", crops] * with_source
    assert call(adapt, crops, *options) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "without torchrun" in line
    assert not (tmp_path / "out").exists()
