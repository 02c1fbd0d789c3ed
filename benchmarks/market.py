"""What marks and strengths are worth, on a crop set with identities, through an index of its gallery."""

import argparse
import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from index import Hit, Index, Query, build_index
from mos_model.command import positive_int, run
from training.data.recognise import read_data
from training.data.records import Crop
from training.metrics.ranking import judge

MARKED, DEPTH = 10, 1000


def average_precision(hits: list[Hit], true: set[str], left_out: set[str]) -> float:
    """Whatever ranks below `DEPTH` counts as not found."""
    paths = [hit.path for hit in hits if hit.path not in left_out]
    matches = np.array([path in true for path in paths])
    return judge(-np.arange(len(paths)), matches, len(true - left_out)).average_precision


def try_query(index: Index, crop: Crop, gallery: dict[str, Crop]) -> dict[str, float]:
    """The query's own person in its own camera is never marked or scored, as in the Market protocol."""
    true = {name for name, other in gallery.items() if other.person == crop.person}
    same_camera = {name for name in true if gallery[name].camera == crop.camera}
    query = Query((index.crop_of(crop.source, whole=True),))
    hits = index.search(query, DEPTH)
    strong = {hit.path for hit in hits if hit.strength == "strong"}
    figures = {"strong_when_absent": bool(strong - true), "strong_when_present": bool(strong)}
    figures["strong_from_another_camera"] = bool(strong - same_camera)

    marked = [hit for hit in hits if hit.path not in same_camera][:MARKED]
    left_out = same_camera | {hit.path for hit in marked}
    if true - left_out:
        confirmed, rejected = (tuple(h.appearance for h in marked if (h.path in true) == yes) for yes in (True, False))
        after = index.search(replace(query, confirmed=confirmed, rejected=rejected), DEPTH)
        for name, ranking in (("mAP_before_marks", hits), ("mAP_after_marks", after)):
            figures[name] = average_precision(ranking, true, left_out)
    return figures


def measure(args: argparse.Namespace) -> int:
    data, folder = read_data(args.data)[0], args.work / "gallery"
    gallery = {crop.source.name: crop for crop in data.gallery}
    folder.mkdir(parents=True, exist_ok=True)
    for name, crop in gallery.items():
        shutil.copy2(crop.source, folder / name)
    build_index(folder, args.work / "index", model=args.model, crops=True)
    index, chosen = Index(args.work / "index"), np.random.default_rng(0).permutation(len(data.query))[: args.queries]
    tried = [try_query(index, data.query[n], gallery) for n in tqdm(chosen, unit="query", mininterval=5)]
    names = dict.fromkeys(name for figures in tried for name in figures)
    means = {name: 100 * np.mean([figures[name] for figures in tried if name in figures]) for name in names}
    before, after = means["mAP_before_marks"], means["mAP_after_marks"]
    means["missing_mAP_recovered"] = 100 * (after - before) / (100 - before)
    print(json.dumps({"queries": len(tried)} | {name: round(float(mean), 1) for name, mean in means.items()}))
    return 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.market", description=__doc__)
    parser.add_argument("data", type=Path, help="Market-1501, or another crop set")
    parser.add_argument("--work", type=Path, required=True, metavar="DIR", help="keeps the index between runs")
    parser.add_argument("--model", type=Path, metavar="PATH")
    parser.add_argument("--queries", type=positive_int, default=1000, metavar="N", help="drawn at random (1000)")
    sys.exit(run(lambda: measure(parser.parse_args())))
