"""The actions of `index.manage` that erase: `expire` and `forget`."""

import argparse

from index.erasing import Receipt
from index.expiry import expire_index
from index.forgetting import forget
from index.options import actor_of, add_action, add_delete, add_filters, add_reason, filters_of
from index.printing import counted, print_json, print_text
from index.site import SETTINGS_NAME, Site
from mos_model.command import positive_float, say


def add_actions(actions: argparse._SubParsersAction) -> None:
    command = add_action(actions, "expire", _expire, "show or erase what is past the age limit")
    command.add_argument("--days", type=positive_float, metavar="N", help=f"in place of keep_days in {SETTINGS_NAME}")
    add_delete(command)
    add_reason(command)
    command = add_action(actions, "forget", _forget, "show or erase for good: files, cameras, a period or a person")
    command.add_argument("--file", nargs="+", action="extend", default=[], metavar="PATH", help="as a hit shows it")
    add_filters(command)
    command.add_argument("--case", metavar="NAME", help="a person: this case, its pictures and its confirmed hits")
    add_delete(command)
    add_reason(command)


def _expire(options: argparse.Namespace) -> None:
    receipt = expire_index(options.index, days=options.days, delete=options.delete, by=actor_of(options))
    limited = options.days or Site.load(options.index).keep_days
    if limited or options.json:
        _print(receipt, options, [f"The hold on the case {name!r} keeps its hits." for name in receipt.held])
    if not limited:
        say(f"No age limit is set, so nothing expires. Try one with --days N, and set keep_days in {SETTINGS_NAME}.")


def _forget(options: argparse.Namespace) -> None:
    what = {"files": options.file, "filters": filters_of(options), "case": options.case}
    receipt = forget(options.index, **what, delete=options.delete, by=actor_of(options))
    held = [f"The case {name!r} is on hold, and must be released first." for name in receipt.held]
    copies = [f"{path} is a copy of one of these files, and stays indexed." for path in receipt.copies]
    _print(receipt, options, held + copies)


def _print(receipt: Receipt, options: argparse.Namespace, notes: list[str]) -> None:
    if options.json:
        print_json(receipt)
    else:
        for line in [*receipt.files, *_summary(receipt), *notes, *[receipt.unchanged] * receipt.deleted]:
            print_text(line)
    if not receipt.deleted:
        say("Nothing has changed. Add --delete to erase this for good.")


def _summary(receipt: Receipt) -> list[str]:
    verb, loses, goes = ("Erased", "lost", "was") if receipt.deleted else ("Would erase", "would lose", "would be")
    parts = (
        counted(receipt.appearances, "vector"),
        counted(receipt.crops, "crop"),
        counted(receipt.sightings, "sighting"),
    )
    where = counted(len(receipt.files), "file")
    lines = [f"{verb} {counted(receipt.appearances, 'appearance')} from {where}: {', '.join(parts)}."]
    for name in sorted({*receipt.marks, *receipt.pictures, *receipt.cases}):
        lost = f"{counted(receipt.marks.get(name, 0), 'mark')} and {counted(receipt.pictures.get(name, 0), 'picture')}"
        lines.append(f"The case {name!r} {f'{goes} deleted, with' if name in receipt.cases else loses} {lost}.")
    return lines + [f"The adaptation run in {run} {loses} its crops and its saved state." for run in receipt.runs]
