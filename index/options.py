"""The options that the index's commands share."""

import argparse
import math
from collections.abc import Callable
from pathlib import Path

from index.actors import Actor
from index.answers import Box, Filters
from index.cases import Case
from index.printing import lost_line
from index.reader import Index
from index.store import DEFAULT_INDEX
from mos_model.command import add_device, say
from mos_model.errors import MosError


def add_index(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--index", type=Path, default=DEFAULT_INDEX, metavar="DIR", help=f"the index ({DEFAULT_INDEX})")


def add_model(parser: argparse.ArgumentParser) -> None:
    explanation = "a bundle, checkpoint or training folder (the index's own, else the starter)"
    parser.add_argument("--model", type=Path, metavar="PATH", help=explanation)
    add_device(parser)


def add_part(parser: argparse.ArgumentParser) -> None:
    part = parser.add_mutually_exclusive_group()
    part.add_argument("--box", type=_box, metavar="X1,Y1,X2,Y2", help="the person, in the upright picture's pixels")
    part.add_argument("--whole", action="store_true", help="use the whole picture as the person")


def _box(text: str) -> Box:
    try:
        x1, y1, x2, y2 = map(float, text.split(","))
    except ValueError:
        x1 = y1 = x2 = y2 = math.nan
    if not (x1 < x2 and y1 < y2):
        raise argparse.ArgumentTypeError(f"{text!r} is not X1,Y1,X2,Y2, from the top left to the bottom right")
    return x1, y1, x2, y2


def add_filters(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--camera", action="append", default=[], metavar="NAME", help="only this one; may be repeated")
    parser.add_argument("--after", metavar="TIME", help="in the site's zone, such as '2024-10-01 14:10'")
    parser.add_argument("--before", metavar="TIME")


def filters_of(options: argparse.Namespace) -> Filters:
    return Filters(tuple(options.camera), options.after, options.before)


def case_of(index: Index, name: str) -> Case:
    """The case that an option names. The user is told if it has lost confirmed hits."""
    case = index.cases.named(name)
    if line := lost_line(case.lost()):
        say(f"{case.name}: {line}")
    return case


def add_reason(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--reason", metavar="TEXT", help="why, for the audit log")


def actor_of(options: argparse.Namespace) -> Actor:
    return Actor(reason=options.reason)


def add_delete(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--delete", action="store_true", help="do it; without this, nothing changes")


def add_force(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--force", action="store_true", help="replace a file that exists")


def check_target(path: Path, options: argparse.Namespace) -> None:
    if path.is_dir():
        raise MosError(f"{path} is a folder. Name a file.")
    if not path.parent.is_dir():
        raise MosError(f"There is no folder {path.parent}. Make it first.")
    if path.exists() and not options.force:
        raise MosError(f"{path} already exists. Choose another name, or replace it with --force.")


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON Lines")


def add_action(
    actions: argparse._SubParsersAction, name: str, action: Callable[[argparse.Namespace], int | None], explanation: str
) -> argparse.ArgumentParser:
    """One action of `index.manage`. It may return an exit code."""
    command = actions.add_parser(name, help=explanation, description=explanation)
    command.set_defaults(action=action)
    add_index(command)
    add_json(command)
    return command
