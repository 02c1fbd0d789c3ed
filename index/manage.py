"""`python -m index.manage`: look into an index, work on its cases, and write clips and hand-overs."""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path

from index import access_actions, erasure_actions, upkeep
from index.answers import Filters
from index.clips import write_clip
from index.handover import preview, still_name, write_handover
from index.options import (
    actor_of,
    add_action,
    add_filters,
    add_force,
    add_part,
    add_reason,
    case_of,
    check_target,
    filters_of,
)
from index.printing import appearance_line, camera_lines, clock, counted, doubt, print_json, print_text, print_written
from index.reader import Index
from mos_model.command import positive_float, positive_int, run, say

Action = Callable[[Index, argparse.Namespace], None]


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="python -m index.manage", description="Look into an index, and look after it."
    )
    actions = parser.add_subparsers(required=True, metavar="ACTION")

    def add(name: str, action: Action, explanation: str, *, logged: bool = True) -> argparse.ArgumentParser:
        command = add_action(actions, name, lambda o: action(Index(o.index, device="cpu"), o), explanation)
        if logged:
            add_reason(command)
        return command

    add("status", _status, "what the index holds, and which files it could not read", logged=False)
    command = add("sightings", _sightings, "every person's box in every scene")
    command.add_argument("--rejected", action="store_true", help="also those not taken for people")
    add_filters(add("coverage", _coverage, "which cameras and minutes a search looks at", logged=False))
    command = add("browse", _browse, "who was there around a time")
    command.add_argument("time")
    command.add_argument("--camera", action="append", default=[], metavar="NAME")
    command.add_argument("--minutes", type=positive_float, default=2, metavar="N", help="before and after (2)")
    command.add_argument("--top", type=positive_int, default=60, metavar="N", help="at most this many (60)")
    add("cases", _cases, "list the cases", logged=False)
    command = add("case", _case, "open or change a case")
    command.add_argument("name")
    command.add_argument("--add", nargs="+", default=[], metavar="PICTURE", help="pictures of the person")
    add_part(command)
    for verb in ("confirm", "reject", "clear"):
        command.add_argument(f"--{verb}", nargs="+", type=positive_int, default=[], metavar="APPEARANCE")
    command.add_argument("--undo", action="store_true", help="take back the latest mark")
    hold = command.add_mutually_exclusive_group()
    hold.add_argument("--hold", action="store_true", help="keep its pictures and confirmed hits past the age limit")
    hold.add_argument("--release", action="store_true", help="end the hold")
    command.add_argument("--delete", action="store_true", help="remove the case, with its pictures and marks")
    add("route", _route, "where a case's person was, in order of time").add_argument("name")
    command = add("clip", _clip, "a few seconds around an appearance, as an MP4 with the person boxed")
    command.add_argument("appearance", type=positive_int)
    command.add_argument("--out", type=Path, required=True, metavar="FILE")
    add_force(command)
    command = add("handover", _handover, "a case's confirmed hits as one zip: report, stills, clips, CSV and manifest")
    command.add_argument("name")
    target = command.add_mutually_exclusive_group(required=True)
    target.add_argument("--out", type=Path, metavar="FILE", help="the zip")
    target.add_argument("--preview", type=Path, metavar="DIR", help="write only the stills, to look at first")
    command.add_argument("--unmasked", action="store_true", help="show whole scenes, bystanders included")
    add_force(command)
    for more in (upkeep, erasure_actions, access_actions):
        more.add_actions(actions)

    options = parser.parse_args(argv)
    return run(lambda: options.action(options) or 0)


def _status(index: Index, options: argparse.Namespace) -> None:
    status = index.status()
    if options.json:
        return print_json(status)
    print_text(f"Gallery: {status.gallery}")
    print_text(f"Model: {status.fingerprint}")
    print_text(f"Cameras: {', '.join(status.cameras)}")
    print_text(f"Files: {status.files} indexed, {status.waiting} waiting")
    sightings = counted(status.sightings, "sighting")
    print_text(f"Appearances: {status.appearances}, with {sightings}; {status.rejected} more rejected")
    if status.oldest:
        print_text(f"Oldest sighting: {status.oldest_days:g} days old, from {clock(status.oldest)}")
    if status.keep_days:
        overdue = f"{counted(status.overdue, 'appearance')} past it and not yet erased"
        print_text(f"Age limit: {status.keep_days:g} days; {overdue}; {counted(status.held, 'case')} on hold")
    else:
        print_text("Age limit: none, so nothing expires; keep_days in site.toml sets one")
    for trouble in status.problems:
        print_text(f"{trouble.state.capitalize()}: {trouble.path}: {trouble.cause}")
    return None


def _sightings(index: Index, options: argparse.Namespace) -> None:
    index.audit.record(actor_of(options), "sightings")
    for seen in index.sightings(rejected=options.rejected):
        if options.json:
            print_json(seen)
        else:
            box = ",".join(f"{edge:.0f}" for edge in seen.box)
            judged = f"{seen.confidence:.2f}  appearance {seen.appearance}{' (rejected)' if seen.rejected else ''}"
            print_text(f"{seen.camera}  {clock(seen.time)}  {seen.path}  box {box}  {judged}")


def _coverage(index: Index, options: argparse.Namespace) -> None:
    coverage = index.coverage(filters_of(options))
    for camera in coverage.cameras:
        if options.json:
            print_json(camera)
        else:
            for line in camera_lines(camera):
                print_text(line)
    for trouble in coverage.unlisted:
        say(f"Cannot read {trouble.path}: {trouble.cause}.")


def _browse(index: Index, options: argparse.Namespace) -> None:
    found = index.browse(options.time, options.camera, options.minutes, options.top)
    around = {"time": index.moment(options.time).isoformat(), "minutes": options.minutes, "cameras": options.camera}
    index.audit.record(actor_of(options), "browse", **around)
    for appearance in found:
        if options.json:
            print_json(appearance)
        else:
            print_text(appearance_line(appearance))
    if not found:
        say(f"Nobody is indexed around {clock(index.moment(options.time))}. The `coverage` action shows what is.")


def _cases(index: Index, options: argparse.Namespace) -> None:
    for name in index.cases.all():
        _print_case(index, name, options)


def _case(index: Index, options: argparse.Namespace) -> None:
    crops = [index.crop_of(picture, options.box, whole=options.whole) for picture in options.add]
    marks = [
        (index.appearance(appearance).appearance, verdict)
        for verdict, appearances in (
            ("confirmed", options.confirm),
            ("rejected", options.reject),
            (None, options.clear),
        )
        for appearance in appearances
    ]
    case = index.cases.named(options.name, create=bool(crops or marks))
    if options.hold or options.release:
        case.hold(options.hold, actor_of(options))
    if options.delete:
        return case.delete(actor_of(options))
    if options.undo and not case.undo():
        say("There is no mark to undo.")
    for crop in crops:
        case.add_crop(crop)
    for appearance, verdict in marks:
        case.mark(appearance, verdict)  # type: ignore[arg-type]
    return _print_case(index, case.name, options)


def _print_case(index: Index, name: str, options: argparse.Namespace) -> None:
    case = case_of(index, name)
    query = case.query()
    if options.json:
        marks = {"confirmed": query.confirmed, "rejected": query.rejected, "lost": case.lost()}
        print_json({"name": name, "pictures": len(query.crops), "held": case.held} | marks)
    else:
        pictures, held = counted(len(query.crops), "picture"), ", on hold" if case.held else ""
        print_text(f"{name}: {pictures}, {len(query.confirmed)} confirmed, {len(query.rejected)} rejected{held}")


def _route(index: Index, options: argparse.Namespace) -> None:
    query = (case := case_of(index, options.name)).query()
    route = index.route(query)
    index.audit.record_search(actor_of(options), query, Filters(), case)
    last = route.last_confirmed
    say(f"Last confirmed: {last.camera}, {clock(last.end)}{doubt(last)}." if last else "No hit is confirmed yet.")
    for hit in sorted((hit for lane in route.lanes.values() for hit in lane), key=lambda hit: hit.start.timestamp()):
        if options.json:
            print_json(hit)
        else:
            print_text(appearance_line(hit))


def _clip(index: Index, options: argparse.Namespace) -> None:
    check_target(options.out, options)
    write_clip(index, options.appearance, options.out, by=actor_of(options))
    print_written(options.out, as_json=options.json)


def _handover(index: Index, options: argparse.Namespace) -> None:
    case, masked = case_of(index, options.name), not options.unmasked
    if options.out:
        check_target(options.out, options)
        write_handover(index, case, options.out, masked=masked, by=actor_of(options))
        return print_written(options.out, as_json=options.json)
    shown = enumerate(preview(index, case, masked=masked, by=actor_of(options)), 1)
    stills = {options.preview / still_name(number, hit): jpeg for number, (hit, jpeg) in shown}
    options.preview.mkdir(parents=True, exist_ok=True)
    for path in stills:
        check_target(path, options)
    for path, jpeg in stills.items():
        path.write_bytes(jpeg)
        print_written(path, as_json=options.json)
    return None


if __name__ == "__main__":
    sys.exit(main())
