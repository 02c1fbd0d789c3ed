"""Train a model on labelled data. The same command resumes a run that was stopped."""

import argparse
import math
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from mos_model.command import add_device, positive_float, positive_int, run, say
from mos_model.config import COMPACT, PAPER, PRESETS, SNR_PRESETS, Variant
from mos_model.errors import MosError
from mos_model.header import CHECKPOINT_NAME, find_checkpoint, read_config
from training.paper_options import PAPER_OPTIONS, add_paper_options, given

if TYPE_CHECKING:
    import torch

    from mos_model.compact import Half
    from mos_model.model import Model
    from training.data.records import DataSet
    from training.objectives.base import Objective

DEFAULT_STEPS = 2000
FREE_OPTIONS = ("out", "device", "minutes")
"""A resumed run may change these."""


def main(argv: Sequence[str] | None = None) -> int:
    args = parse(argv)
    return run(lambda: train(args, deadline(args.minutes)))


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m training.train", description=__doc__)
    add = parser.add_argument
    add("--preset", choices=PRESETS, help=f"(that of --model, else {COMPACT})")
    add("--data", nargs="+", type=Path, required=True, metavar="PATH", help="data sets or clips")
    add("--out", type=Path, required=True, metavar="DIR")
    add(
        "--steps",
        type=positive_int,
        metavar="N",
        help=f"({DEFAULT_STEPS}; for an SNR preset, 280 epochs; for {PAPER}, 20)",
    )
    add("--batch", type=positive_int, metavar="N", help="crops (64; for SNR, 96), windows (16) or scenes (4)")
    add("--only", choices=["proposer", "embedder"], help="train one half (all that the data can teach)")
    start = parser.add_mutually_exclusive_group()
    start.add_argument("--model", type=Path, metavar="PATH", help="a checkpoint to start from (the backbones)")
    start.add_argument("--plain-head", action="store_true", help="no mixture: the baseline that MoS is compared with")
    add_shared_options(parser)
    explanation = "adamw, with one cycle from a rate of 0.0001, learns sooner in a short run (sgd)"
    add_paper_options(parser).add_argument("--optimiser", choices=["sgd", "adamw"], help=explanation)
    return parser.parse_args(argv)


def add_shared_options(parser: argparse.ArgumentParser) -> None:
    """Those that `training.adapt` has too."""
    add = parser.add_argument
    add("--variant", choices=get_args(Variant), help="for an SNR preset: SNR itself, or one of its baselines (snr)")
    add("--weights", type=Path, metavar="FILE", help=f"for {PAPER} or an SNR preset: its first weights (ImageNet's)")
    add("--minutes", type=positive_float, metavar="N", help="skip steps to end in this time (no limit)")
    add("--seed", type=_seed, default=0, metavar="N")
    add_device(parser)


def _seed(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**32:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0 to {2**32 - 1}")
    return int(text)


def deadline(minutes: float | None) -> float:
    return time.monotonic() + 60 * (minutes or math.inf)


def settings_of(args: argparse.Namespace) -> dict[str, Any]:
    """What a run must be asked again, to resume."""

    def plain(value: object) -> object:
        if isinstance(value, list):
            return list(map(plain, value))
        return str(value.resolve()) if isinstance(value, Path) else value

    return {name.replace("_", "-"): plain(value) for name, value in vars(args).items() if name not in FREE_OPTIONS}


def place(device: "torch.device") -> str:
    return "CUDA" if device.type == "cuda" else "the CPU"


def train(args: argparse.Namespace, end: float) -> int:
    """`end` is a deadline on the monotonic clock."""
    import torch

    from mos_model.devices import torch_device
    from training import compact, paper, team
    from training.data.recognise import read_training_data

    device = torch_device(args.device)
    data = read_training_data(args.data)
    _settle(args)
    if args.preset == PAPER:
        paper.check_scenes(data)
    halves = [] if args.preset == PAPER else compact.halves_to_train(data, args.only)
    with team.joined(device), team.claim(args.out, settings_of(args)):
        torch.manual_seed(args.seed)
        if team.leads():
            what = " and the ".join(halves) or f"preset {PAPER}"
            say(f"Training the {what} on {place(device)}{f', in {team.size()} processes' if team.size() > 1 else ''}.")
        model, objectives = _teach(args, halves, data, device, end)
        if team.leads():
            conclude(model, objectives, args.seed, args.out)
    return 0


def _teach(
    args: argparse.Namespace, halves: list["Half"], data: list["DataSet"], device: "torch.device", end: float
) -> tuple["Model", Mapping[str, "Objective[Any]"]]:
    """The trained model and its objectives, for `conclude`."""
    from training import compact, paper, snr
    from training.loop import fit, rate_factor
    from training.objectives.generalising import halving_rate

    if args.preset == PAPER:
        taught = paper.teach(args, data, device, end)
        return taught.model, {taught.model.ranges_key(taught.domain): taught}
    if args.preset == COMPACT:
        model = compact.starting_model(halves, args.model, args.plain_head)
        objectives = compact.objectives_of(model, halves, data, args.batch)
        steps, schedule = args.steps, rate_factor
    else:
        model = snr.starting_model(args.preset, args.variant or "snr", args.weights, args.model)
        objective = snr.objective_of(model, data, args.batch)
        objectives = {model.ranges_key(objective.domain): objective}
        steps, schedule = args.steps or objective.full_steps(), halving_rate
    fit(list(objectives.values()), steps, args.seed, args.out, device, schedule, end)
    return model, objectives


def _settle(args: argparse.Namespace) -> None:
    """Fill in the options that depend on the preset, and refuse those that do not go with it."""
    own = read_config(find_checkpoint(args.model)).preset if args.model else None
    args.preset = args.preset or own or COMPACT
    if own and own != args.preset:
        raise MosError(f"{args.model} is of the preset {own}, not {args.preset}. Leave out --preset or --model.")
    if args.variant and (own or args.preset not in SNR_PRESETS):
        raise MosError("--variant is for a new model of an SNR preset. Name one with --preset alone.")
    if args.weights and (own or args.preset == COMPACT):
        raise MosError(f"--weights is for a new model of {PAPER} or an SNR preset. Name one with --preset alone.")
    if args.preset != PAPER and (stray := next(iter(given(args, *PAPER_OPTIONS, "optimiser")), None)):
        raise MosError(f"--{stray.replace('_', '-')} is for the preset {PAPER}. Leave it out.")
    if args.preset == PAPER:
        if args.only:
            raise MosError(f"The preset {PAPER} is one network, which trains whole. Leave out --only.")
    elif args.preset == COMPACT:
        args.steps = args.steps or DEFAULT_STEPS
    elif args.plain_head or args.only == "proposer":
        raise MosError(f"--plain-head and --only proposer are for the preset {COMPACT}. Leave them out.")
    else:
        args.only = "embedder"


def conclude(model: "Model", objectives: Mapping[str, "Objective[Any]"], seed: int, out: Path) -> None:
    """`objectives` are named as the checkpoint keeps their activation ranges."""
    import numpy as np
    import torch

    from mos_model.checkpoint import save_checkpoint

    say("Measuring what the checkpoint stores beside its weights.")
    with torch.no_grad():
        for name, objective in objectives.items():
            model.activation_ranges[name] = objective.finish(np.random.default_rng(seed))
    save_checkpoint(model, out / CHECKPOINT_NAME)
    say(f"Saved {out / CHECKPOINT_NAME}. Use it with --model {out}.")


if __name__ == "__main__":
    sys.exit(main())
