"""Without `--source`: self-training on the site alone."""

import argparse
import time
from pathlib import Path

from index.store import DEFAULT_INDEX, Store
from mos_model import STARTER
from mos_model.command import say
from mos_model.errors import MosError
from training.adaptation.preparation import MODELS, domain_name
from training.site.recipe import DEFAULT_MINUTES, Recipe


def options() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(add_help=False)
    group = parser.add_argument_group("without --source", f"--minutes covers the whole run ({DEFAULT_MINUTES:g})")
    explanation = f"the site's index, which saves decoding ({DEFAULT_INDEX}, if it is the site's)"
    group.add_argument("--index", type=Path, metavar="DIR", help=explanation)
    return parser


def adapt(args: argparse.Namespace, end: float) -> None:
    """`end` is a deadline on the monotonic clock."""
    index, site = args.index or DEFAULT_INDEX, args.site
    if args.index or not site:
        gallery = Path(Store(index).meta()["gallery"])
        if (site := site or gallery).resolve() != gallery:
            raise MosError(f"The index {index} belongs to the gallery {gallery}. Leave out SITE or --index.")
    out = args.out or MODELS / domain_name(site)

    from training.site.report import explanation, headline
    from training.site.run import REPORT_NAME, adapt_to_site

    verdict = adapt_to_site(
        site,
        out,
        model=args.model or STARTER,
        minutes=(end - time.monotonic()) / 60,
        crops=args.crops,
        index=index,
        seed=args.seed,
        device=args.device,
        recipe=Recipe(steps=args.steps, rate=args.rate),
    )
    say(f"{headline(verdict)} {explanation(verdict)}")
    if (out / REPORT_NAME).exists():  # an erasure removes it
        say(f"Open {out / REPORT_NAME} to see more, and what to run next.")
    say(f"The model is ready for --model {out}.")
