"""Score a model on labelled data: crops by the Market protocol, scenes by detection and person search."""

import argparse
import json
import sys
from collections.abc import Sequence
from pathlib import Path

from export.bundle import Bundle
from export.cache import bundle_folder
from export.manifest import is_bundle
from mos_model import STARTER
from mos_model.command import Device, add_device, printable, run, say
from mos_model.errors import MosError
from mos_model.header import find_checkpoint
from training.data.recognise import read_data
from training.scoring import score


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m training.evaluate", description=__doc__)
    parser.add_argument("data", type=Path, help="a data set, a folder of them, or a labelled clip")
    explanation = "a bundle, checkpoint or training folder (the starter)"
    parser.add_argument("--model", type=Path, default=STARTER, metavar="PATH", help=explanation)
    parser.add_argument("--live-routes", action="store_true", help="let the router choose for each crop")
    parser.add_argument("--json", action="store_true", help="print JSON Lines")
    add_device(parser)
    args = parser.parse_args(argv)
    return run(lambda: _evaluate(args))


def _evaluate(args: argparse.Namespace) -> int:
    bundle = _open(args.model, args.device, args.live_routes)
    running_on = bundle.running_on()
    data = read_data(args.data)
    say(f"Running {running_on}.")
    for part in data:
        scores = {name: n if isinstance(n, int) else round(100 * n, 2) for name, n in score(bundle, part).items()}
        text = f"{part.path}: " + ", ".join(f"{name} {value}" for name, value in scores.items())
        print(json.dumps({"data": str(part.path)} | scores) if args.json else printable(text), flush=True)
    return 0


def _open(model: Path, device: Device, live_routes: bool) -> Bundle:
    if not is_bundle(model):
        from export.eager import eager_bundle

        return eager_bundle(find_checkpoint(model), device, live_routes)
    if live_routes:
        raise MosError(f"{model} is a bundle, which has no router. Give --live-routes a checkpoint.")
    return Bundle.open(bundle_folder(model), device)


if __name__ == "__main__":
    sys.exit(main())
