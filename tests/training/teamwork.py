"""What each process does under `torchrun` for `test_team.py`. One start serves all its tests, since starts are slow."""

import math
import sys
from contextlib import redirect_stderr
from io import StringIO
from pathlib import Path

import pytest
import torch
from torch import nn

from tests.training.figures import call
from training import calibration, loop, team, train
from training.losses.classifier import Classifier
from training.objectives.base import Objective
from training.objectives.embedding import Embedding

CPU, RATE = torch.device("cpu"), 0.1


class Forked(Objective):
    """Each rank takes its own branch and meets a person of its own, beside a common one. The third is left out."""

    def __init__(self, rank):
        super().__init__()
        torch.manual_seed(rank)
        self.branches = nn.ModuleList(nn.Linear(3, 3) for _ in range(3))
        self.norm, self.classifier = nn.BatchNorm1d(3), Classifier(3, 4, trained=True)
        self.rank, self.batches = rank, []

    def parameter_groups(self):
        return [{"params": list(self.parameters()), "lr": RATE, "weight_decay": 0.5}]

    def draw(self, rng):
        return torch.tensor(rng.normal(size=(4, 3)), dtype=torch.float32)

    def losses(self, batch, progress):
        self.batches.append(batch)
        with torch.autocast("cpu", enabled=False):
            people = torch.tensor([self.rank, self.rank, 3, 3])
            logits = self.classifier(self.norm(self.branches[self.rank](batch)), people)
            return {"error": nn.functional.cross_entropy(logits, people)}

    def finish(self, rng):
        pass


def forked(folder, steps, **options):
    folder.mkdir(exist_ok=True)
    loop.fit([objective := Forked(team.rank())], steps, 0, folder, CPU, optimise=torch.optim.SGD, **options)
    return {"state": objective.state_dict(), "batches": objective.batches}


def command(work, out, model, steps, stop_at=math.inf):
    """The exit code, what was said, and the state that this process ended with."""
    result, teach, losses = {}, train._teach, Embedding.losses

    def watched(*arguments):
        model, objectives = teach(*arguments)
        result["state"] = {name: tensor.clone() for name, tensor in nn.ModuleDict(objectives).state_dict().items()}
        return model, objectives

    def stopping(self, batch, progress):
        if progress >= stop_at:
            raise KeyboardInterrupt
        return losses(self, batch, progress)

    options = "--model", work / f"{model}.safetensors", "--out", work / out, "--steps", steps, "--device", "cpu"
    with pytest.MonkeyPatch.context() as patch, redirect_stderr(said := StringIO()):
        patch.setattr(train, "_teach", watched)
        patch.setattr(Embedding, "losses", stopping)
        patch.setattr(loop, "SAVE_EVERY_S", 0 if stop_at < math.inf else math.inf)
        patch.setattr(calibration, "SCENE_PEOPLE", 4)
        data = work / "streets", *[work / "crops", "--only", "embedder"] * (model == "compact")
        code = call(train, "--data", *data, "--batch", 2, *options)
    return result | {"code": code, "said": said.getvalue()}


def main(work):
    with team.joined(CPU):
        rank = team.rank()
        results = {
            "step": forked(work / "step", 1),
            "late": forked(work / "late", 50, deadline=0 if rank else math.inf),
            "whole": command(work, "whole", "compact", 2),
            "stopped": command(work, "broken", "compact", 2, stop_at=0.5),
            "resumed": command(work, "broken", "compact", 2),
            "paper": command(work, "paper", "paper", 1),
            "unlike": command(work, "unlike", "compact", 2 + rank),
            "refused": command(work, ".", "compact", 2),  # last, since the leader leaves
        }
    torch.save(results, work / f"{rank}.pt")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
