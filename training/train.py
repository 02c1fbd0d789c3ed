"""Train a model on labelled data. The same command resumes a run that was stopped."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from mos_model.command import add_device, positive_int, run, say

DEFAULT_STEPS = 2000


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m training.train", description=__doc__)
    parser.add_argument("--preset", choices=["compact"], default="compact")
    parser.add_argument("--data", nargs="+", type=Path, required=True, metavar="PATH", help="data sets or clips")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument("--steps", type=positive_int, default=DEFAULT_STEPS, metavar="N", help=f"({DEFAULT_STEPS})")
    parser.add_argument("--batch", type=positive_int, metavar="N", help="crops (64) or scene windows (16) in a step")
    parser.add_argument("--seed", type=_seed, default=0, metavar="N")
    parser.add_argument("--only", choices=["proposer", "embedder"], help="train one half (all that the data can teach)")
    start = parser.add_mutually_exclusive_group()
    start.add_argument("--model", type=Path, metavar="PATH", help="a checkpoint to start from (the backbones)")
    start.add_argument("--plain-head", action="store_true", help="no mixture: the baseline that MoS is compared with")
    add_device(parser)
    args = parser.parse_args(argv)
    return run(lambda: _train(args))


def _seed(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**32:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0 to {2**32 - 1}")
    return int(text)


def _train(args: argparse.Namespace) -> int:
    import numpy as np
    import torch

    from mos_model.checkpoint import save_checkpoint
    from mos_model.devices import torch_device
    from mos_model.header import CHECKPOINT_NAME
    from training import compact
    from training.data.recognise import read_training_data
    from training.loop import fit
    from training.runs import claim

    device = torch_device(args.device)
    data = read_training_data(args.data)
    halves = compact.halves_to_train(data, args.only)
    settings = {name: getattr(args, name) for name in ("preset", "steps", "batch", "seed", "only")} | {
        "data": [str(path.resolve()) for path in args.data],
        "model": args.model and str(args.model.resolve()),
        "plain-head": args.plain_head,
    }
    with claim(args.out, settings):
        torch.manual_seed(args.seed)
        model = compact.starting_model(halves, args.model, args.plain_head)
        objectives = compact.objectives_of(model, halves, data, args.batch)
        say(f"Training the {' and the '.join(halves)} on {'CUDA' if device.type == 'cuda' else 'the CPU'}.")
        fit(list(objectives.values()), args.steps, args.seed, args.out, device)
        say("Measuring what the checkpoint stores beside its weights.")
        with torch.no_grad():
            for name, objective in objectives.items():
                model.activation_ranges[name] = objective.finish(np.random.default_rng(args.seed))
        save_checkpoint(model, args.out / CHECKPOINT_NAME)
    say(f"Saved {args.out / CHECKPOINT_NAME}. Use it with --model {args.out}.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
