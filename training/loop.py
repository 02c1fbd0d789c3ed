"""The one training loop: seeded, resumable, and in mixed precision where the hardware has it."""

import json
import math
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from mos_model.devices import half_precision, mixed_precision
from mos_model.errors import MosError
from mos_model.files import replacing
from training import team
from training.drawing import draw_batches, loaders_for
from training.objectives.base import Objective, ParameterGroup
from training.resume import restore_state, save_state

STATE_NAME, METRICS_NAME = "resume.safetensors", "metrics.jsonl"
WARM_UP, LAST_RATE = 0.08, 0.01
GRADIENT_NORM = 10.0
LOG_EVERY = 20
SAVE_EVERY_S = 120


def rate_factor(step: int, steps: int) -> float:
    """One cycle: a linear rise, then half a cosine."""
    rise = max(WARM_UP * steps, 1)
    if step < rise:
        return min((step + 1) / rise, 1)
    return LAST_RATE + (1 - LAST_RATE) * (1 + math.cos(math.pi * (step - rise) / (steps - rise))) / 2


def adamw(groups: list[ParameterGroup]) -> torch.optim.Optimizer:
    return torch.optim.AdamW(groups, fused=True)


def fit(
    objectives: Sequence[Objective[Any]],
    steps: int,
    seed: int,
    folder: Path,
    device: torch.device,
    schedule: Callable[[int, int], float] = rate_factor,
    deadline: float = math.inf,
    optimise: Callable[[list[ParameterGroup]], torch.optim.Optimizer] = adamw,
) -> None:
    """Train until `steps`, carrying on from the state in `folder` if there is one.

    Each step's randomness comes from the seed and the step's number, so a resumed run equals an unbroken one.
    A run that would pass `deadline`, on the monotonic clock, skips steps evenly, and so still ends its `schedule`.
    In a `team`, each process draws its own batches, all take the same step, and the leader writes.
    """
    trained = nn.ModuleList(objectives).to(device).train()
    optimiser = optimise([g for o in objectives for g in o.parameter_groups() if g["params"]])
    peaks = [group["lr"] for group in optimiser.param_groups]
    scaler = torch.amp.GradScaler(device.type, enabled=half_precision(device) == torch.float16)
    state, log = folder / STATE_NAME, _Log(folder / METRICS_NAME)
    done = restore_state(state, trained, optimiser, scaler) if state.exists() else 0
    if len(set(team.gather(done))) > 1:
        raise MosError(f"Not every process can read {state}. Put --out on a drive that all the machines share.")
    team.start_alike(trained)
    if team.leads():
        log.keep_until(done)

    first, started = done, time.monotonic()
    saved = started
    total, quiet = max(steps, done), not team.leads()
    bar = tqdm(total=total, initial=done, unit="step", desc="Training", mininterval=1, smoothing=0.05, disable=quiet)
    with bar:
        for count, batches in enumerate(draw_batches(objectives, range(done, steps), seed, loaders_for(device)), done):
            step, losses = done, dict[str, Tensor]()
            torch.manual_seed(seed * 1_000_003 + team.rank() * 100_000_007 + step)
            factor = schedule(step, steps)
            for group, peak in zip(optimiser.param_groups, peaks, strict=True):
                group["lr"] = peak * factor
            with team.averaging(trained):
                for objective, batch in zip(objectives, batches, strict=True):
                    parts = objective.parts(batch)
                    for part in parts:
                        with mixed_precision(device):
                            own = objective.losses(part, step / steps)
                        scaler.scale(torch.stack(list(own.values())).sum() / len(parts)).backward()
                        losses |= {name: losses.get(name, 0) + loss.detach() / len(parts) for name, loss in own.items()}
            log.add(step, losses)
            scaler.unscale_(optimiser)
            for objective in objectives:
                nn.utils.clip_grad_norm_(objective.parameters(), GRADIENT_NORM, foreach=True)
            scaler.step(optimiser)
            scaler.update()
            optimiser.zero_grad()

            spent = max(team.gather((time.monotonic() - started) / max(deadline - started, 1e-9)))
            done = max(step + 1, first + int((steps - first) * min(spent, 1)))
            bar.update(done - step)
            if team.leads() and ((count + 1) % LOG_EVERY == 0 or done == steps):
                bar.set_postfix(log.write(done, [objective.notes() for objective in objectives]), refresh=False)
            if team.leads() and (time.monotonic() - saved > SAVE_EVERY_S or done == steps):
                save_state(state, done, trained, optimiser, scaler)
                saved = time.monotonic()
            if done == steps:
                break
    trained.eval()


class _Log:
    """Mean losses since the last line, over the whole team, as JSON Lines."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.pending: dict[str, list[float]] = defaultdict(list)

    def keep_until(self, step: int) -> None:
        """Drop the lines of steps that will be run again."""
        lines = self.path.read_text().splitlines(keepends=True) if self.path.exists() else []
        with replacing(self.path) as partial:
            partial.write_text("".join(x for x in lines if x.endswith("\n") and json.loads(x)["step"] <= step))

    def add(self, step: int, losses: dict[str, Tensor]) -> None:
        """Reads them all at once, since each reading waits for a GPU."""
        own = list(zip(losses, torch.stack(list(losses.values())).tolist(), strict=True))
        for name, value in chain.from_iterable(team.gather(own)):
            if not math.isfinite(value):
                raise MosError(f"The {name} loss is {value} at step {step + 1}. Check the labels, or change --seed.")
            if team.leads():
                self.pending[name].append(value)

    def write(self, step: int, notes: list[dict[str, Any]]) -> dict[str, float]:
        means = {name: round(float(np.mean(values)), 4) for name, values in self.pending.items()}
        self.pending.clear()
        line = {"step": step} | means | {name: value for note in notes for name, value in note.items()}
        with self.path.open("a") as file:
            print(json.dumps(line), file=file)
        return means
