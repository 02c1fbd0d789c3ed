"""Score a model on labelled data: crops by their set's protocol, scenes by detection and person search."""

import argparse
import json
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from export.bundle import Bundle
from export.manifest import is_bundle
from export.trust import trust
from mos_model import STARTER
from mos_model.command import Device, add_device, positive_int, printable, run, say
from mos_model.errors import MosError
from mos_model.header import find_checkpoint
from training.crop_scoring import score_crops
from training.data.recognise import read_data
from training.data.records import DataSet
from training.data.searches import scene_test
from training.scoring import chosen_protocols, score_protocols

STAND_IN = "a stand-in for night footage and not an infrared result"


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m training.evaluate", description=__doc__)
    parser.add_argument("data", type=Path, help="a data set, a folder of them, a CSV of crops, or a labelled clip")
    explanation = "a bundle, checkpoint or training folder (the starter)"
    parser.add_argument("--model", type=Path, default=STARTER, metavar="PATH", help=explanation)
    parser.add_argument("--live-routes", action="store_true", help="let the router choose for each crop")
    explanation = f"for crops: colour queries against a grey gallery, {STAND_IN}"
    parser.add_argument("--grey-gallery", action="store_true", help=explanation)
    explanation = "for CUHK-SYSU: any of 50, 100, 500, 1000, 2000 and 4000 (100)"
    parser.add_argument("--gallery-size", type=positive_int, nargs="+", default=[], metavar="N", help=explanation)
    parser.add_argument("--json", action="store_true", help="print JSON Lines")
    add_device(parser)
    args = parser.parse_args(argv)
    return run(lambda: _evaluate(args))


def _evaluate(args: argparse.Namespace) -> int:
    bundle = open_model(args.model, args.device, args.live_routes)
    running_on = bundle.running_on()
    data = read_data(args.data)
    if args.grey_gallery and (scenes := next((part for part in data if part.scenes or part.test), None)):
        raise MosError(f"{scenes.path} holds scenes, and --grey-gallery is for sets of crops. Leave it out.")
    say(f"Running {running_on}.")
    for part in data:
        for conditions, scores in score_data(bundle, part, args.grey_gallery, args.gallery_size):
            figures = {name: n if isinstance(n, int) else round(100 * n, 2) for name, n in scores.items()}
            title = f"{part.path} ({'; '.join(conditions.values())})" if conditions else part.path
            text = printable(f"{title}: " + ", ".join(f"{name} {value}" for name, value in figures.items()))
            print(json.dumps({"data": str(part.path)} | conditions | figures) if args.json else text, flush=True)
    return 0


def score_data(
    bundle: Bundle, data: DataSet, grey: bool = False, gallery_sizes: Sequence[int] = ()
) -> Iterator[tuple[dict[str, str], dict[str, float]]]:
    """Each line's conditions, and its scores as shares from 0 to 1 and counts. The standard protocol comes first."""
    test = scene_test(data)
    protocols = chosen_protocols(data, test, gallery_sizes)
    if test.scenes:
        for protocol, scores in score_protocols(bundle, test, protocols):
            yield {"protocol": protocol} if protocol else {}, scores
        return
    for protocol, scores in score_crops(bundle, data, grey):
        yield {"protocol": protocol} | ({"note": f"grey gallery, {STAND_IN}"} if grey else {}), scores


def open_model(model: Path, device: Device, live_routes: bool = False) -> Bundle:
    """A bundle as an index would run it, or a checkpoint in PyTorch."""
    if not is_bundle(model):
        from export.eager import eager_bundle

        return eager_bundle(find_checkpoint(model), device, live_routes)
    if live_routes:
        raise MosError(f"{model} is a bundle, which has no router. Give --live-routes a checkpoint.")
    trust(model)
    return Bundle.open(model, device)


if __name__ == "__main__":
    sys.exit(main())
