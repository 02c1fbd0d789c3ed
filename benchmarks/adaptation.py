"""What `training.adapt` gains on a site whose labels it never sees, and whether its gate tells the truth."""

import argparse
import hashlib
import json
import multiprocessing
import os
import resource
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks.market import DEPTH, average_precision
from index import Index, Query, build_index
from index.media.encoding import write_mp4
from index.media.recordings import Recording
from mos_model import STARTER
from mos_model.command import add_device, positive_float, positive_int, run
from mos_model.errors import MosError
from mos_model.header import find_checkpoint, fingerprint
from training.data.recognise import read_data
from training.data.records import UNKNOWN, Crop, DataSet
from training.evaluate import open_model, score_data
from training.site.recipe import Recipe

Figures = dict[str, Any]
ONE_DATE = 1_700_000_000
MOST_LOSS = 1.0
"""Of mAP, in a model that the gate accepts."""
PARTS = {
    "everything": Recipe(),
    "no training": Recipe(training=False),
    "no camera debiasing": Recipe(camera_debiasing=False),
    "no own normalisation": Recipe(own_normalisation=False),
    "no own routes": Recipe(own_routes=False),
    "no counterparts": Recipe(counterparts=False),
    "no projection": Recipe(projection=False),
    "nothing against forgetting": Recipe(interpolation=False),
    "distillation instead": Recipe(interpolation=False, distillation=2),
    "rank 8 instead": Recipe(interpolation=False, rank=8),
}


def shuffled_people() -> AbstractContextManager[object]:
    from training.objectives.self_training import SelfTraining

    real, rng = SelfTraining.grouped, np.random.default_rng(0)
    return patch.object(SelfTraining, "grouped", lambda *given: rng.permutation(real(*given)))


def merged_people() -> AbstractContextManager[object]:
    from training.objectives.self_training import SelfTraining

    real = SelfTraining.grouped
    return patch.object(SelfTraining, "grouped", lambda *given: real(*given) % 4)


Spoiler = Callable[[], AbstractContextManager[object]]
RUNS: list[tuple[str, Recipe, Spoiler]] = [
    ("good", Recipe(), nullcontext),
    ("shuffled people", Recipe(), shuffled_people),
    ("good", Recipe(), nullcontext),
    ("rate 30 times too high", Recipe(rate=1.2e-3, interpolation=False), nullcontext),
    ("good", Recipe(), nullcontext),
    ("everyone is one of four", Recipe(), merged_people),
]


@dataclass(frozen=True)
class Trial:
    """A site to adapt to, and other people to score on."""

    folder: Path
    site: list[Crop]
    query: list[Crop]
    gallery: list[Crop]


def choose(args: argparse.Namespace, seed: int) -> Trial:
    """The whole training split against the test split; or, with --people, two sets of its people in two cameras."""
    data, rng, work = read_data(args.data)[0], np.random.default_rng(seed), args.work / args.data.resolve().name
    if not args.people:
        queries = [data.query[n] for n in rng.permutation(len(data.query))[: args.queries]]
        return Trial(work / "whole", data.train, queries, data.gallery)
    cameras = sorted({crop.camera for crop in data.train})
    seen = {camera: {crop.person for crop in data.train if crop.camera == camera} - {UNKNOWN} for camera in cameras}
    shared = {(a, b): sorted(seen[a] & seen[b]) for a in cameras for b in cameras if a < b}
    pairs = [pair for pair, people in shared.items() if len(people) >= args.people + args.scored]
    if not pairs:
        raise MosError(f"No two cameras of {args.data} share {args.people + args.scored} people. Ask for fewer.")
    pair = pairs[rng.integers(len(pairs))]
    own, others = np.split(rng.permutation(shared[pair])[: args.people + args.scored], [args.people])
    site, scored = ([c for c in data.train if c.camera in pair and c.person in people] for people in (own, others))
    return Trial(work / f"{args.people}-{args.scored}-{seed}", site, scored, scored)


def write_site(folder: Path, crops: list[Crop]) -> dict[str, Crop]:
    """Camera folders of hashed names and one date, so that neither names nor times say who is who."""
    named = {}
    for crop in crops:
        assert isinstance(crop.source, Path)
        name = f"camera{crop.camera}/{hashlib.sha256(crop.source.name.encode()).hexdigest()[:16]}{crop.source.suffix}"
        if not (path := folder / name).exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(crop.source.read_bytes())
            os.utime(path, (ONE_DATE, ONE_DATE))
        named[name] = crop
    return named


def searched(trial: Trial, model: Path, args: argparse.Namespace) -> float:
    """The mAP of a default build, by the Market protocol. A query has no camera."""
    gallery, folder = write_site(trial.folder / "scored", trial.gallery), trial.folder / f"index-{fingerprint(model)}"
    build_index(trial.folder / "scored", folder, model=model, crops=True, device=args.device)
    index, paths, precisions = Index(folder, device=args.device), defaultdict(set), []
    for name, crop in gallery.items():
        paths[crop.person].add(name)
    for crop in trial.query:
        same_camera = {name for name in paths[crop.person] if gallery[name].camera == crop.camera}
        if paths[crop.person] - same_camera:
            hits = index.search(Query((index.crop_of(crop.source, whole=True),)), DEPTH)
            precisions.append(average_precision(hits, paths[crop.person], same_camera))
    return round(100 * float(np.mean(precisions)), 2)


def _adapt_here(site: Path, out: Path, spoiler: Spoiler, minutes: float, **options: Any) -> Figures:
    started = time.monotonic()
    from training.site.run import adapt_to_site

    with spoiler():
        verdict = adapt_to_site(site, out, minutes=minutes - (time.monotonic() - started) / 60, **options)
    return {
        "accepted": verdict.accepted,
        "reason": verdict.reason,
        "judged_people": verdict.people,
        "lead_gain": round(verdict.new.lead - verdict.old.lead, 4),
        "minutes": round((time.monotonic() - started) / 60, 2),
        "peak_gigabytes": round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9, 2),
    }


def adapt(
    site: Path, name: str, args: argparse.Namespace, recipe: Recipe, spoiler: Spoiler = nullcontext, seed: int = 0
) -> tuple[Figures, Path]:
    """In a process of its own, for its time and its memory. Returns the new model, whether accepted or not."""
    recipe = replace(recipe, steps=args.steps)
    key = hashlib.sha256(repr((name, recipe, seed, args.minutes, fingerprint(args.model))).encode()).hexdigest()[:8]
    out, record = site.with_name(f"run-{key}"), site.with_name(f"run-{key}.json")
    if not record.exists():
        options = {"model": args.model, "crops": args.measure is not clip, "seed": seed, "device": args.device}
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            done = pool.submit(_adapt_here, site, out, spoiler, args.minutes, recipe=recipe, **options)
            record.write_text(json.dumps(done.result()))
    figures = json.loads(record.read_text())
    return {"run": name} | figures, out / ("model.safetensors" if figures["accepted"] else "rejected.safetensors")


def try_run(
    args: argparse.Namespace, name: str, recipe: Recipe, spoiler: Spoiler = nullcontext, seed: int | None = None
) -> Figures:
    trial = choose(args, seed := args.seed if seed is None else seed)
    write_site(trial.folder / "site", trial.site)
    figures, model = adapt(trial.folder / "site", name, args, recipe, spoiler, seed)
    if trial.folder not in args.known:
        args.known[trial.folder] = searched(trial, args.model, args)
    before, after = args.known[trial.folder], searched(trial, model, args)
    figures |= {"mAP_before": before, "mAP_after": after}
    figures["missing_mAP_recovered"] = round((after - before) / max(100 - before, 1e-9), 3)
    if args.elsewhere:
        other = read_data(args.elsewhere)[0]
        if args.elsewhere not in args.known:
            args.known[args.elsewhere] = evaluated(other, args.model, args)
        figures |= {"elsewhere_before": args.known[args.elsewhere], "elsewhere_after": evaluated(other, model, args)}
    return figures


def evaluated(data: DataSet, model: Path, args: argparse.Namespace) -> float:
    """The mAP that `training.evaluate` gives."""
    return round(100 * next(score_data(open_model(model, args.device), data))[1]["mAP"], 2)


def site(args: argparse.Namespace) -> Iterator[Figures]:
    """One run on a crop set's training split, or on some of its people."""
    yield try_run(args, "everything", Recipe())


def parts(args: argparse.Namespace) -> Iterator[Figures]:
    """One run with every part, and one without each."""
    for name, recipe in PARTS.items():
        yield try_run(args, name, recipe)


def gate(args: argparse.Namespace) -> Iterator[Figures]:
    """Good and spoiled runs, each on another small site, and the gate's verdicts against the truth."""
    gains: dict[bool, list[float]] = {True: [], False: []}
    for number in range(args.runs):
        yield (figures := try_run(args, *RUNS[number % len(RUNS)], seed=args.seed + number))
        gains[figures["accepted"]].append(figures["mAP_after"] - figures["mAP_before"])
    yield {
        "runs": args.runs,
        "accepted": len(gains[True]),
        "accepted_though_worse": sum(gain < -MOST_LOSS for gain in gains[True]),
        "refused_though_better": sum(gain > MOST_LOSS for gain in gains[False]),
    }


def clip(args: argparse.Namespace) -> Iterator[Figures]:
    """One run on the first half of a labelled clip, as video. It is scored on the second half."""
    data, path = read_data(args.data)[0], args.work / args.data.stem / "site" / "camera" / "first-half.mp4"
    half_s = max(scene.time or 0 for scene in data.scenes) / 2
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with Recording(args.data) as recording:
            size = next(recording.frames(None)).size
            frames = ((frame.offset_s, frame.pixels) for frame in recording.frames(None, 0, half_s))
            write_mp4(frames, size, round(recording.rate), path)
    figures, model = adapt(path.parents[1], "everything", args, Recipe(), seed=args.seed)
    rest = DataSet(data.path, scenes=[scene for scene in data.scenes if (scene.time or 0) >= half_s])
    before, after = (evaluated(rest, which, args) for which in (args.model, model))
    yield figures | {"from_s": half_s, "mAP_before": before, "mAP_after": after, "model": str(model)}


def parse(argv: list[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.adaptation", description=__doc__)
    commands = parser.add_subparsers(required=True)
    for measure, minutes, people in ((site, 90, None), (parts, 10, None), (gate, 5, 40), (clip, 10, None)):
        command = commands.add_parser(measure.__name__, help=measure.__doc__, description=measure.__doc__)
        command.set_defaults(measure=measure, known={})  # the old model's mAP on each folder, which runs share
        add = command.add_argument
        add("data", type=Path, help="a labelled clip" if measure is clip else "a crop set with identities")
        add("--work", type=Path, required=True, metavar="DIR", help="keeps sites, runs and indexes, to carry on from")
        add("--model", type=lambda name: find_checkpoint(Path(name)), default=STARTER, metavar="PATH")
        add("--minutes", type=positive_float, default=minutes, metavar="N", help=f"for each run ({minutes})")
        add("--steps", type=positive_int, metavar="N", help="at most, for runs that compare whatever the load")
        add("--seed", type=int, default=0, metavar="N")
        add_device(command)
        if measure is not clip:
            add("--people", type=positive_int, default=people, metavar="N", help=f"in two cameras ({people or 'all'})")
            add("--scored", type=positive_int, default=50, metavar="N", help="with --people: so many others (50)")
            add("--queries", type=positive_int, metavar="N", help="without --people: drawn at random (all)")
            add("--elsewhere", type=Path, metavar="DATA", help="another crop set, to measure forgetting on")
        if measure is gate:
            add("--runs", type=positive_int, default=12, metavar="N", help="(12)")
    return parser.parse_args(argv)


def main(args: argparse.Namespace) -> int:
    for figures in args.measure(args):
        print(json.dumps(figures), flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(run(lambda: main(parse())))
