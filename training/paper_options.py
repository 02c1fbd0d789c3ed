"""The command-line options of the `paper` preset. Each is None unless it was given."""

import argparse
from collections.abc import Callable
from typing import Any, get_args

from mos_model.command import positive_float, positive_int
from mos_model.config import PAPER, Pooling

NETWORK_OPTIONS = ("size", "proposals", "region_side", "pooling")
RECIPE_OPTIONS = ("accumulate", "regions", "frozen", "rate")
PAPER_OPTIONS = (*NETWORK_OPTIONS, *RECIPE_OPTIONS, "top_k")


def add_paper_options(parser: argparse.ArgumentParser, rate: bool = True) -> argparse._ArgumentGroup:
    """Without `rate`, the command has a --rate of its own."""
    group = parser.add_argument_group(f"the preset {PAPER}")
    add = group.add_argument
    add("--size", type=_within(32, 4096), metavar="PX", help="a scene's shorter side; the longer is at most 5/3 (900)")
    add("--proposals", type=positive_int, metavar="N", help="for each scene, when the model is used (300)")
    add("--regions", type=_within(2, 2000), metavar="N", help="that each head trains on, in each scene (128)")
    add("--region-side", type=_within(2, 64), metavar="N", help="of RoIAlign's output (14)")
    add("--top-k", type=_within(1, 7), metavar="K", help="the submodules that each task mixes (2)")
    add("--pooling", choices=get_args(Pooling), help="in the second head (mean; for a plain head, max)")
    add("--accumulate", type=positive_int, metavar="N", help="passes for each batch (1; on a CPU, one for each scene)")
    add("--frozen", type=_within(0, 3), metavar="N", help="leave this many of res2 to res4 as they are (0)")
    if rate:
        add("--rate", type=positive_float, metavar="R", help="the highest learning rate (0.0024)")
    return group


def given(args: argparse.Namespace, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(args, name)) is not None}


def _within(least: int, most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.isdecimal() or not least <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from {least} to {most}")
        return int(text)

    return parse
