"""Adapt a model to a site's unlabelled footage. The same command resumes a run that was stopped."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from index.store import DEFAULT_INDEX
from mos_model.command import positive_float, positive_int, run
from mos_model.config import PRESETS
from mos_model.errors import MosError
from mos_model.header import find_checkpoint, read_config
from training import train
from training.adaptation import mar, mos, site
from training.adaptation.preparation import MODELS
from training.site.recipe import DEFAULT_MINUTES

METHODS = {"mos": mos, "mar": mar}
"""Beside a source."""


def main(argv: Sequence[str] | None = None) -> int:
    parents = [method.options() for method in (site, *METHODS.values())]
    parser = argparse.ArgumentParser(prog="python -m training.adapt", description=__doc__, parents=parents)
    add = parser.add_argument
    add("site", nargs="?", type=Path, help=f"a folder of footage, or a data set (the gallery of {DEFAULT_INDEX})")
    add("--out", type=Path, metavar="DIR", help=f"({MODELS}/ and the site's name)")
    start = parser.add_mutually_exclusive_group()
    start.add_argument("--model", type=Path, metavar="PATH", help="a checkpoint or training folder (the starter)")
    start.add_argument("--preset", choices=PRESETS, help="start a new model from the source")
    add("--source", nargs="+", action="extend", type=Path, metavar="PATH", help="data sets with identities")
    add("--method", choices=METHODS, help="beside a source (mos for the preset paper, else mar)")
    add("--crops", action="store_true", help="every picture is already one person")
    add("--steps", type=positive_int, metavar="N", help="(the method's whole recipe)")
    add("--source-steps", type=positive_int, metavar="N", help="with --preset: steps on the source alone, at first")
    add("--rate", type=positive_float, metavar="R", help="the highest learning rate (the method's own)")
    train.add_shared_options(parser)
    args = parser.parse_args(argv)
    return run(lambda: _adapt(args))


def _adapt(args: argparse.Namespace) -> int:
    end = train.deadline(args.minutes or (None if args.source else DEFAULT_MINUTES))
    _check(args)
    if args.source:
        args.method = args.method or _default_method(args)
    _drop_options_of_others(args)
    METHODS.get(args.method, site).adapt(args, end)
    return 0


def _check(args: argparse.Namespace) -> None:
    if args.method and not args.source:
        raise MosError("MoS and MAR train beside labels. Name a data set with --source, at best the model's own.")
    if args.preset and not args.source:
        raise MosError("--preset starts a new model from labelled data. Add --source, or leave it out.")
    if args.source and vars(args).pop("index"):
        raise MosError("--index is for adapting without --source. Leave out one of them.")
    if not args.preset and (args.source_steps or args.variant or args.weights):
        raise MosError("--source-steps, --variant and --weights are for a new model. Add --preset, or leave them out.")
    if args.site and not args.site.exists():
        raise MosError(f"{args.site} does not exist. Name a folder of footage, or a data set.")


def _default_method(args: argparse.Namespace) -> str:
    preset = read_config(find_checkpoint(args.model)).preset if args.model else args.preset
    return "mos" if preset == "paper" else "mar"


def _drop_options_of_others(args: argparse.Namespace) -> None:
    """So that a run's record holds only its own method's settings."""
    for name in METHODS.keys() - {args.method}:
        for option, default in vars(METHODS[name].options().parse_args([])).items():
            if vars(args).pop(option) != default:
                raise MosError(f"--{option.replace('_', '-')} is for --method {name}. Add that, or leave it out.")


if __name__ == "__main__":
    sys.exit(main())
