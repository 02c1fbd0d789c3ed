"""`python -m index.search`: rank an index's appearances for pictures of people."""

import argparse
import sys
from dataclasses import replace

from index import limits
from index.answers import Query
from index.options import (
    actor_of,
    add_filters,
    add_index,
    add_json,
    add_model,
    add_part,
    add_reason,
    case_of,
    filters_of,
)
from index.printing import appearance_line, coverage_line, print_json, print_text
from index.reader import Index
from mos_model.command import FAILED, PARTLY_DONE, positive_int, run, say
from mos_model.errors import MosError


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m index.search", description="Find people in an index.")
    parser.add_argument(
        "queries", nargs="*", metavar="QUERY", help="a picture of a person; each is searched on its own"
    )
    add_index(parser)
    parser.add_argument("--top", type=positive_int, default=20, metavar="N", help="how many hits for each query (20)")
    add_part(parser)
    parser.add_argument("--together", action="store_true", help="the pictures all show one person")
    parser.add_argument(
        "--like", type=positive_int, action="append", default=[], metavar="APPEARANCE", help="start from a hit"
    )
    parser.add_argument("--case", metavar="NAME", help="search with a case's pictures and marks too")
    add_filters(parser)
    add_reason(parser)
    add_json(parser)
    add_model(parser)
    options = parser.parse_intermixed_args(argv)
    if not (options.queries or options.like or options.case):
        parser.error("give a picture of the person, --like or --case")
    return run(lambda: _search(options))


def _search(options: argparse.Namespace) -> int:
    limits.check_top(options.top)
    index, filters = Index(options.index, model=options.model, device=options.device), filters_of(options)
    coverage = index.coverage(filters)
    case = case_of(index, options.case) if options.case else None
    start = case.query() if case else Query()
    start = replace(start, confirmed=(*start.confirmed, *(index.appearance(a).appearance for a in options.like)))
    one_person = options.together or options.like or options.case
    groups = [options.queries] if one_person else [[name] for name in options.queries]
    if options.queries:
        index.preload()  # a fault in the model is not a query's

    failed = answered = 0
    for names in groups:
        crops = [crop for name in names if (crop := _crop(index, name, options))]
        failed += len(names) - len(crops)
        if not (crops or start.crops or start.confirmed) and names:
            continue
        label = names[0] if names else options.case or f"appearance {options.like[0]}"
        query = replace(start, crops=(*start.crops, *crops))
        hits = index.search(query, options.top, filters)
        index.audit.record_search(actor_of(options), query, filters, case)
        if not options.json:
            print_text(label)
        for hit in hits:
            if options.json:
                print_json(hit, query=label)
            else:
                print_text(appearance_line(hit))
        if not any(hit.strength == "strong" for hit in hits if not hit.confirmed):
            say(f"{label}: no convincing match{' beyond the confirmed' if start.confirmed else ''}.")
        answered += 1
    if not answered:
        return FAILED
    say(coverage_line(coverage))
    return PARTLY_DONE if failed else 0


def _crop(index: Index, name: str, options: argparse.Namespace) -> bytes | None:
    try:
        return index.crop_of(name, options.box, whole=options.whole)
    except MosError as error:
        say(f"{name}: {error}")
        return None


if __name__ == "__main__":
    sys.exit(main())
