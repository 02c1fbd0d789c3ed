"""Adapt a model to a site's unlabelled footage. The same command resumes a run that was stopped."""

import argparse
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from index.store import DEFAULT_INDEX, Store
from mos_model import STARTER
from mos_model.command import positive_float, positive_int, run, say
from mos_model.config import PRESETS
from mos_model.errors import MosError
from mos_model.header import CHECKPOINT_NAME, find_checkpoint
from training import train

if TYPE_CHECKING:
    from training.data.records import Crop

MODELS = Path("mos-models")
INDEX_NAME, SOURCE_NAME = "index", "source"
"""Folders in --out."""
RATE, MINED_SHARE = 1e-5, 0.005
FINDING_SHARE, SOURCE_SHARE = 1 / 3, 1 / 2
"""Of the time that is left."""


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m training.adapt", description=__doc__)
    add = parser.add_argument
    add("site", nargs="?", type=Path, help=f"a folder of footage, or a data set (the gallery of {DEFAULT_INDEX})")
    add("--out", type=Path, metavar="DIR", help=f"({MODELS}/ and the site's name)")
    start = parser.add_mutually_exclusive_group()
    start.add_argument("--model", type=Path, metavar="PATH", help="a checkpoint or training folder (the starter)")
    start.add_argument("--preset", choices=PRESETS, help="first train a new model on the source")
    add("--source", nargs="+", action="extend", type=Path, metavar="PATH", help="data sets with identities")
    add("--method", choices=["mar"], default="mar", help="soft multilabels, jointly with the source")
    add("--crops", action="store_true", help="every picture is already one person")
    add("--steps", type=positive_int, metavar="N", help="(200 epochs of the site)")
    add("--source-steps", type=positive_int, metavar="N", help="with --preset: the steps of that first training")
    add("--rate", type=positive_float, default=RATE, metavar="R", help=f"the first learning rate ({RATE:g})")
    add("--mined", type=_share, default=MINED_SHARE, metavar="P", help=f"the share of pairs to mine ({MINED_SHARE})")
    train.add_shared_options(parser)
    args = parser.parse_args(argv)
    return run(lambda: _adapt(args))


def _share(text: str) -> float:
    if (share := positive_float(text)) > 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a share from 0 to 1")
    return share


def _adapt(args: argparse.Namespace) -> int:
    end = train.deadline(args.minutes)
    _check(args)
    site = args.site or Path(Store(DEFAULT_INDEX).meta()["gallery"])
    name = site.resolve().name or "site"
    args.out = args.out or MODELS / name

    import numpy as np
    import torch

    from mos_model.checkpoint import load_checkpoint
    from mos_model.devices import torch_device
    from training.calibration import calibrate
    from training.compact import NEEDS
    from training.data.crop_batches import IdentityPool
    from training.data.recognise import read_training_data
    from training.data.site_crops import training_split
    from training.loop import STATE_NAME, fit
    from training.objectives.mar import SOURCE_DOMAIN, Mar, quartered_rate
    from training.runs import claim

    device = torch_device(args.device)
    start = None if args.preset else find_checkpoint(args.model or STARTER)
    source = IdentityPool(read_training_data(args.source))
    if len(source.people) < 2:
        raise MosError(f"--source has nothing to train on. Name a data set with {NEEDS['embedder']}.")
    lent = training_split(site) if args.site else None
    with claim(args.out, train.settings_of(args) | {"site": str(site.resolve())}), ExitStack() as stack:
        if not lent:
            from index.adaptations import adapting

            stack.enter_context(adapting(site, args.out, (INDEX_NAME, STATE_NAME)))
        resumed = (args.out / STATE_NAME).exists()
        crops = lent or _found_crops(args, start or STARTER, resumed, end)
        model = load_checkpoint(start or _train_on_source(args, end)).with_domain(name)
        mar = Mar(model.embedder, model.config.domain_number(None), source, crops, args.rate, args.mined).to(device)
        rng = np.random.default_rng(args.seed)
        say(f"Adapting to {len(crops)} crops, beside {len(source.people)} source people, on {train.place(device)}.")
        if not resumed:
            mar.prepare(rng)
        fit([mar], args.steps or mar.full_steps(), args.seed, args.out, device, quartered_rate, end)
        with torch.no_grad():
            ranges = calibrate(model.embedder, SOURCE_DOMAIN, source, None, np.random.default_rng(args.seed))
        model.activation_ranges[model.ranges_key(SOURCE_DOMAIN)] = ranges
        train.conclude(model, {model.ranges_key(mar.domain): mar}, args.seed, args.out)
    return 0


def _check(args: argparse.Namespace) -> None:
    if not args.source:
        raise MosError("MAR trains beside labelled crops. Name a data set with --source, at best the model's own.")
    if not args.preset and (args.source_steps or args.variant or args.weights):
        raise MosError("--source-steps, --variant and --weights are for a new model. Add --preset, or leave them out.")
    if args.site and not args.site.exists():
        raise MosError(f"{args.site} does not exist. Name a folder of footage, or a data set.")


def _found_crops(args: argparse.Namespace, model: Path, resumed: bool, end: float) -> list["Crop"]:
    """A resumed run keeps the crops that it began with."""
    from index.expiry import sweep
    from index.site import Site
    from training.data.site_crops import find_people, indexed_crops

    index = args.out / INDEX_NAME if args.site else DEFAULT_INDEX
    if args.site and not resumed:
        now = time.monotonic()
        find_people(args.site, index, model, args.crops, args.device, now + FINDING_SHARE * (end - now))
    if not args.site:
        sweep(Store(index), Site.load(index))
    return indexed_crops(Store(index))


def _train_on_source(args: argparse.Namespace, end: float) -> Path:
    out, now = args.out / SOURCE_NAME, time.monotonic()
    given = {"preset": args.preset, "out": out, "steps": args.source_steps, "only": "embedder"}
    given |= {name: getattr(args, name) for name in ("variant", "weights", "seed", "device")}
    options = [f"--{name}={value}" for name, value in given.items() if value]
    data = [str(path.resolve()) for path in args.source]
    train.train(train.parse([*options, "--data", *data]), now + SOURCE_SHARE * (end - now))
    return out / CHECKPOINT_NAME


if __name__ == "__main__":
    sys.exit(main())
