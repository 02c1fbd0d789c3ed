"""What per-camera statistics are worth on crop sets, as a search has them: from the gallery, for a query with none."""

import argparse
import json
import sys
from pathlib import Path

import numpy as np
from tqdm import tqdm

from export.bundle import Bundle
from export.cache import bundle_folder
from index.crops import embed_stored, stored_crop
from index.reader import STRONG_CHANCE
from index.standardising import Standard
from mos_model import STARTER
from mos_model.command import run
from mos_model.errors import MosError
from mos_model.strangers import StrangerTail
from training.data.recognise import read_data
from training.data.records import Crop, Split, load
from training.metrics.retrieval import Labelled, market_scores


def compare(query: Labelled, gallery: Labelled, strangers: StrangerTail) -> dict[str, float]:
    """Raw and standardised: mAP, and how often a stranger is a strong hit, which should be at most `STRONG_CHANCE`."""
    cameras, figures = np.unique(gallery[2], return_inverse=True)[1], {}
    standard = Standard.fit(gallery[0], cameras, strangers)
    forms = {
        "raw": (query[0], gallery[0], strangers),
        "standardised": (standard.aimed(standard(query[0])), standard(gallery[0], cameras), standard.tail(strangers)),
    }
    for name, (asked, searched, tail) in forms.items():
        figures[f"{name}_mAP"] = market_scores((asked, *query[1:]), (searched, *gallery[1:]))["mAP"]
        best_stranger = np.where(query[1][:, None] == gallery[1], -1, asked @ searched.T).max(1)
        figures[f"{name}_strong_stranger"] = np.mean(tail.chance(best_stranger, len(searched)) <= STRONG_CHANCE)
    return figures


def measure(bundle: Bundle, path: Path) -> dict[str, float]:
    data = read_data(path)[0]
    if not (data.query and data.gallery):
        raise MosError(f"{path} has no queries and gallery to score. Name a data set with its test split.")
    sources = tqdm({crop.source for crop in (*data.query, *data.gallery)}, unit="crop", mininterval=5)
    vectors = {source: embed_stored(bundle, [stored_crop(load(source))])[0][0] for source in sources}

    def labelled(crops: list[Crop]) -> Labelled:
        return tuple(map(np.array, zip(*((vectors[c.source], c.person, c.camera) for c in crops), strict=True)))

    splits = data.protocols[0].splits if data.protocols else [Split(data.query, data.gallery)]
    tried = [compare(labelled(split.query), labelled(split.gallery), bundle.manifest.strangers) for split in splits]
    return {name: round(100 * float(np.mean([figures[name] for figures in tried])), 1) for name in tried[0]}


def main(options: argparse.Namespace) -> int:
    bundle = Bundle.open(bundle_folder(options.model))
    for path in options.data:
        print(json.dumps({"data": path.name} | measure(bundle, path)))
    return 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.cameras", description=__doc__)
    parser.add_argument("data", type=Path, nargs="+", help="VIPeR, PRID2011, Market-1501 or other crop sets")
    parser.add_argument("--model", type=Path, default=STARTER, metavar="PATH")
    sys.exit(run(lambda: main(parser.parse_args())))
