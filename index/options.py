"""The options that the index's commands share."""

import argparse
from collections.abc import Callable
from pathlib import Path

from index.answers import Filters
from index.cases import Case
from index.printing import lost_line
from index.reader import Index
from index.store import DEFAULT_INDEX
from mos_model.command import add_device, say


def add_index(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--index", type=Path, default=DEFAULT_INDEX, metavar="DIR", help=f"the index ({DEFAULT_INDEX})")


def add_model(parser: argparse.ArgumentParser) -> None:
    explanation = "a bundle, checkpoint or training folder (the index's own, else the starter)"
    parser.add_argument("--model", type=Path, metavar="PATH", help=explanation)
    add_device(parser)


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
