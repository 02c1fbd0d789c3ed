"""Scoring crops and measuring divergence need none of the packages of the index, the page or the plots."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np

from tests.small_model import saved, small_model
from tests.training.data.drawing import save

SCRIPT = """
import sys
sys.modules.update(dict.fromkeys("faiss av gradio pillow_heif tzlocal platformdirs onnxruntime matplotlib".split()))
from training import analyse, evaluate
data, *options = *sys.argv[1:], "--json"
sys.exit(evaluate.main([data, *options]) or analyse.main(["divergence", data, data, *options]))
"""


def test_both_commands_run_without_them_on_the_best_device(tmp_path):
    for n, crop in enumerate(np.random.default_rng(0).integers(0, 256, (4, 28, 14, 3), np.uint8)):
        save(tmp_path / f"000100{n + 1}.png", crop)
    command = [sys.executable, "-c", SCRIPT, tmp_path, "--model", saved(small_model(), tmp_path / "m.safetensors")]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    scores, divergences = map(json.loads, done.stdout.splitlines())
    assert (scores["mAP"], divergences["divergence"]) == (100, [0, 0])
