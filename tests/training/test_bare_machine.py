"""Work on crops needs none of the packages of the index, the page or the plots."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np

from tests.small_model import saved, small_model
from tests.training.figures import write_crops

SCRIPT = """
import sys
sys.modules.update(dict.fromkeys("faiss av gradio pillow_heif tzlocal platformdirs onnxruntime matplotlib".split()))
from training import adapt, analyse, evaluate, train
data, start, trained, adapted = sys.argv[1:]
sys.exit(
    train.main(["--data", data, "--model", start, "--out", trained, "--steps", "1", "--batch", "8"])
    or adapt.main([data, "--source", data, "--model", trained, "--out", adapted, "--steps", "1"])
    or evaluate.main([data, "--model", adapted, "--json"])
    or analyse.main(["divergence", data, data, "--model", adapted, "--json"])
)
"""


def test_the_commands_run_without_them_on_the_best_device(tmp_path):
    data = write_crops(tmp_path / "crops", np.random.default_rng(0), range(2))
    start = saved(small_model(), tmp_path / "start.safetensors")
    command = [sys.executable, "-c", SCRIPT, data, start, tmp_path / "trained", tmp_path / "adapted"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    scores, divergences = map(json.loads, done.stdout.splitlines())
    assert (scores["queries"], divergences["divergence"]) == (8, [0, 0])
