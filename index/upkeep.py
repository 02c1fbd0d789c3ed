"""The actions of `index.manage` that look after an index. They work on one that cannot be searched, too."""

import argparse
from contextlib import ExitStack
from pathlib import Path

from tqdm import tqdm

from index.backups import backup_index
from index.checking import verify_index
from index.options import actor_of, add_action, add_delete, add_model, add_reason
from index.printing import counted, print_json, print_text, print_written
from index.pruning import prune_index
from index.repairing import repair_index
from index.switching import switch_model
from mos_model.command import FAILED, add_device, say


def add_actions(actions: argparse._SubParsersAction) -> None:
    command = add_action(actions, "prune", _prune, "show or delete what is held of files that have left the gallery")
    add_delete(command)
    add_reason(command)
    command.add_argument("--force", action="store_true", help="even most of the files, or all of a camera's")
    add_action(actions, "verify", _verify, "check the database, its rows, the model and the settings")
    add_model(add_action(actions, "repair", _repair, "make again what is derived, and retry unreadable files"))
    command = add_action(actions, "backup", _backup, "copy the index, even while it is in use")
    command.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new folder")
    command = add_action(actions, "switch", _switch, "move to another model, by embedding the stored crops again")
    target = command.add_mutually_exclusive_group(required=True)
    target.add_argument("--model", type=Path, metavar="PATH", help="a bundle, checkpoint or training folder")
    target.add_argument("--back", action="store_true", help="the model that the index had before its last switch")
    add_device(command)
    add_reason(command)


def _prune(options: argparse.Namespace) -> None:
    pruning = prune_index(options.index, delete=options.delete, force=options.force, by=actor_of(options))
    if options.json:
        print_json(pruning)
    else:
        for path in pruning.files:
            print_text(path)
    if not pruning.files:
        return say("No file has left the gallery, so there is nothing to prune.")
    verb, loses = ("Pruned", "lost") if pruning.deleted else ("Would prune", "would lose")
    say(f"{verb} {counted(len(pruning.files), 'file')}, with {counted(pruning.appearances, 'appearance')}.")
    for name, marks in pruning.marks.items():
        say(f"The case {name!r} {loses} {counted(marks, 'mark')}. Its pictures stay.")
    if not pruning.deleted and pruning.mass_loss:
        say(f"Nothing has changed. Check the drive: {pruning.mass_loss}. If that is meant, add --delete --force.")
    elif not pruning.deleted:
        say("Nothing has changed. Add --delete to prune.")
    return None


def _verify(options: argparse.Namespace) -> int:
    findings = verify_index(options.index)
    for finding in findings:
        if options.json:
            print_json(finding)
        else:
            print_text(finding.problem)
    say(f"Found {counted(len(findings), 'problem')}." if findings else "The index is sound.")
    return FAILED if findings else 0


def _repair(options: argparse.Namespace) -> None:
    done = repair_index(options.index, model=options.model, device=options.device)
    for line in done:
        if options.json:
            print_json({"done": line})
        else:
            print_text(line)
    if not done:
        say("There was nothing to repair.")


def _backup(options: argparse.Namespace) -> None:
    backup_index(options.index, options.out)
    print_written(options.out, as_json=options.json)


def _switch(options: argparse.Namespace) -> None:
    with ExitStack() as stack:
        bars: list[tqdm] = []

        def show(done: int, total: int) -> None:
            if not bars:
                bars.append(stack.enter_context(tqdm(total=total, initial=done, unit=" appearances", mininterval=1)))
            bars[0].update(done - bars[0].n)

        by = actor_of(options)
        done = switch_model(
            options.index, options.model, back=options.back, device=options.device, by=by, on_progress=show
        )
    if options.json:
        print_json(done)
    if done.fingerprint == done.former:
        return say("The index has that model already.")
    judged = f"it accepts {done.accepted} that were rejected, and rejects {done.rejected}"
    say(f"Switched {counted(done.embedded, 'appearance')} to the model {done.fingerprint}; {judged}.")
    return say("To return to the former model, repeat the command with --back in place of --model.")
