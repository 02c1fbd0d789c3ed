"""What the methods do before they train: claim a folder, find the site's people, and train on the source."""

import argparse
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from index.store import DEFAULT_INDEX, Store
from mos_model.header import CHECKPOINT_NAME
from training import train

if TYPE_CHECKING:
    from training.data.records import Crop

MODELS = Path("mos-models")
INDEX_NAME, SOURCE_NAME = "index", "source"
"""Folders in --out."""
FINDING_SHARE, SOURCE_SHARE = 1 / 3, 1 / 2
"""Of the time that is left."""


def site_of(args: argparse.Namespace) -> Path:
    return args.site or Path(Store(DEFAULT_INDEX).meta()["gallery"])


def domain_name(site: Path) -> str:
    return site.resolve().name or "site"


@contextmanager
def claimed(args: argparse.Namespace, site: Path, footage: bool) -> Iterator[bool]:
    """Settle --out and hold it. Yields whether the run resumes. An erasure of `footage` reaches the run's copies."""
    from training.loop import STATE_NAME
    from training.runs import claim

    args.out = args.out or MODELS / domain_name(site)
    with claim(args.out, train.settings_of(args) | {"site": str(site.resolve())}), ExitStack() as stack:
        if footage:
            from index.adaptations import adapting

            stack.enter_context(adapting(site, args.out, (INDEX_NAME, STATE_NAME)))
        yield (args.out / STATE_NAME).exists()


def site_index(args: argparse.Namespace, model: Path, resumed: bool, end: float) -> Store:
    """The run's own index of SITE, else the default index. A resumed run keeps the people that it began with."""
    from index.expiry import sweep
    from index.site import Site
    from training.data.site_crops import find_people

    index = args.out / INDEX_NAME if args.site else DEFAULT_INDEX
    if args.site and not resumed:
        now = time.monotonic()
        find_people(args.site, index, model, args.crops, args.device, now + FINDING_SHARE * (end - now))
    if not args.site:
        sweep(Store(index), Site.load(index))
    return Store(index)


def found_crops(args: argparse.Namespace, model: Path, resumed: bool, end: float) -> list["Crop"]:
    from training.data.site_crops import indexed_crops

    return indexed_crops(site_index(args, model, resumed, end))


def train_on_source(args: argparse.Namespace, end: float) -> Path:
    """A new embedder of --preset. Returns its checkpoint."""
    out, now = args.out / SOURCE_NAME, time.monotonic()
    given = {"preset": args.preset, "out": out, "steps": args.source_steps, "only": "embedder"}
    given |= {name: getattr(args, name) for name in ("variant", "weights", "seed", "device")}
    options = [f"--{name}={value}" for name, value in given.items() if value]
    data = [str(path.resolve()) for path in args.source]
    train.train(train.parse([*options, "--data", *data]), now + SOURCE_SHARE * (end - now))
    return out / CHECKPOINT_NAME
