"""`--method mos`: adaptation as the MoS paper publishes it. docs/mos.md has its readings and its log's fields."""

import argparse

from mos_model.command import positive_int
from mos_model.config import COMPACT, PAPER
from mos_model.errors import MosError
from mos_model.header import find_checkpoint, read_config
from training.adaptation.mar import share
from training.paper_options import NETWORK_OPTIONS, add_paper_options, given

COMPONENTS = {
    "none": "no adaptation",
    "daps": "(a) DAPS",
    "task": "(b) MoS, routed by task",
    "task-domain": "(c) MoS, routed by task and domain",
    "all": "(d) with counterpart samples",
}
"""The rows of the paper's Table 1, after the source alone."""


def options() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(add_help=False)
    add = parser.add_argument_group("--method mos").add_argument
    add("--components", choices=COMPONENTS, default="all", help="a row of the paper's Table 1 (all)")
    add("--negatives", type=positive_int, metavar="N", help="in the contrastive alignment (128)")
    add("--batch", type=positive_int, metavar="N", help="scenes of each domain (4)")
    add("--scenes", type=positive_int, metavar="N", help="use so many of each domain (all that --steps can reach)")
    add("--start-epoch", type=int, choices=range(20), metavar="N", help="of self-training, from 0 to 19 (8 or 3)")
    add("--confident", type=share, metavar="P", help="the least score of a pseudo box (0.98 or 0.95)")
    add("--doubtful", type=share, metavar="P", help="the least score of a hard case (0.8)")
    add("--live-routes", action="store_true", help="do not fix the routes for the last quarter")
    add_paper_options(parser, rate=False)
    return parser


def adapt(args: argparse.Namespace, end: float) -> None:
    """`end` is a deadline on the monotonic clock."""
    check(args)
    from training.adaptation.mos_run import read_material, run_mos

    run_mos(args, read_material(args), end)


def check(args: argparse.Namespace) -> None:
    """Refuse options that do not go together."""
    preset = read_config(find_checkpoint(args.model)).preset if args.model else args.preset or COMPACT
    if preset not in (PAPER, COMPACT):
        raise MosError(f"The preset {preset} has no mixture of submodules. Use --method mar.")
    if args.crops:
        raise MosError("MoS learns from whole scenes. For --crops, use --method mar.")
    unfit = ("variant", "source_steps") if preset == PAPER else ("variant", "weights", *NETWORK_OPTIONS)
    if stray := next(iter(given(args, *unfit)), None):
        raise MosError(f"--{stray.replace('_', '-')} is not for the preset {preset}. Leave it out.")
