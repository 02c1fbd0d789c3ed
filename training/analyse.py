"""Plot how a model answers to style and to identity, and how a run's routes moved. Repeat --model to compare."""

import argparse
import json
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from mos_model import STARTER
from mos_model.command import add_device, positive_int, printable, run, say
from mos_model.errors import MosError
from training.analysis.samples import sample_crops, sample_people
from training.data.records import Source, load

FORMATS = (".png", ".svg", ".pdf")
MOST_DRAWN, PEOPLE = 12, 20
SIDES = ((0, "source"), (1, "target"))
SEED = 0


def main(argv: Sequence[str] | None = None) -> int:
    args = _parser().parse_args(argv)
    return run(lambda: _run(args) if args.name == "run" else _analyse(args))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m training.analyse", description=__doc__)
    commands = parser.add_subparsers(dest="name", required=True)
    crops = "a data set, or any folder of crops"

    def add(name: str, analysis: Callable[[argparse.Namespace], None], summary: str) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=summary, description=summary)
        command.set_defaults(analysis=analysis)
        explanation = "a checkpoint or training folder (the starter); repeat it to compare"
        command.add_argument("--model", type=Path, action="append", metavar="PATH", help=explanation)
        command.add_argument("--out", type=Path, metavar="FILE", help=f"the plot ({name}.png; with --json, none)")
        command.add_argument("--json", action="store_true", help="print JSON Lines")
        add_device(command)
        return command

    command = add("divergence", _divergence, "how far apart two domains' features lie, at each stage")
    command.add_argument("first", type=Path, help=crops)
    command.add_argument("second", type=Path, help="another")
    command.add_argument("--crops", type=positive_int, default=500, metavar="N", help="from each (%(default)s)")
    command = add("activations", _activations, "activation maps under changed contrast, brightness and saturation")
    command.add_argument("data", type=Path, help=f"{crops}, or one crop")
    command.add_argument("--crops", type=positive_int, default=4, metavar="N", help="(%(default)s)")
    command.add_argument("--stage", type=positive_int, metavar="N", help="(the third)")
    command = add("identities", _identities, "t-SNE of the identity vectors")
    command.add_argument("data", type=Path, help="a data set with identities")
    command.add_argument("site", type=Path, nargs="?", help="the target's, to show beside the first as the source's")
    command.add_argument("--people", type=positive_int, metavar="N", help=f"from each ({PEOPLE} in all)")
    command = add("ranking", _ranking, "the best results of some queries")
    command.add_argument("data", type=Path, help="scenes with identities")
    command.add_argument("--queries", type=positive_int, default=6, metavar="N", help="(%(default)s)")
    command.add_argument("--top", type=positive_int, default=8, metavar="N", help="results for each (%(default)s)")
    command.add_argument("--scenes", type=positive_int, default=100, metavar="N", help="to search (%(default)s)")
    summary = "a run's use of submodules, the overlap of its routes and its gradients' conflict, into its folder"
    command = commands.add_parser("run", help=summary, description=summary)
    command.add_argument("folder", type=Path, help="the --out of training.train or training.adapt")
    explanation = "another run to show beside it, such as DAPS"
    command.add_argument("--against", type=Path, action="append", default=[], metavar="DIR", help=explanation)
    command.add_argument("--source", type=Path, metavar="DATA", help="labelled scenes, for identities and ranking too")
    command.add_argument("--site", type=Path, metavar="DATA", help="the same, of the target")
    command.add_argument("--json", action="store_true", help="print JSON Lines")
    add_device(command)
    return parser


def _analyse(args: argparse.Namespace) -> int:
    args.out = args.out or (None if args.json else Path(f"{args.name}.png"))
    if args.out and (args.out.suffix.lower() not in FORMATS or args.out.is_dir()):
        raise MosError(f"Cannot write a plot to {args.out}. Give --out a file that ends in {' or '.join(FORMATS)}.")
    args.models = _labels(args.model) if args.model else {"starter": STARTER}
    args.analysis(args)
    if args.out:
        say(f"Saved {args.out}.")
    return 0


def _labels(paths: Sequence[Path]) -> dict[str, Path]:
    """Each path by what tells it from the others."""
    whole = [path.resolve() for path in paths]
    shared = os.path.commonpath([path.parent for path in whole])
    return {printable(str(full.relative_to(shared))): path for full, path in zip(whole, paths, strict=True)}


def _report(args: argparse.Namespace, model: Path, figures: Mapping[str, float | Sequence[float]]) -> None:
    rounded = {name: np.round(value, 4).tolist() for name, value in figures.items()}
    text = printable(f"{model}: " + ", ".join(f"{name} {value}" for name, value in rounded.items()))
    print(json.dumps({"model": str(model)} | rounded) if args.json else text, flush=True)


def _loaded(sources: list[Source]) -> Iterator[np.ndarray]:
    yield from map(load, tqdm(sources, unit="crop", desc="Measuring", mininterval=1, leave=False))


def _divergence(args: argparse.Namespace) -> None:
    from training.analysis.divergence import stage_divergences
    from training.analysis.stages import Stages

    samples = [sample_crops(path, args.crops, SEED) for path in (args.first, args.second)]
    for path, sample in zip((args.first, args.second), samples, strict=True):
        if len(sample) < 2:
            raise MosError(f"{path} gives one crop, which has no variance. Name more, or raise --crops.")
    results = {}
    for label, model in args.models.items():
        results[label] = stage_divergences(Stages(model, args.device), *map(_loaded, samples))
        _report(args, model, {"divergence": results[label], "crops": [len(sample) for sample in samples]})
    if args.out:
        from training.analysis.plots import divergence_plot, save_plot

        save_plot(divergence_plot(results, " against ".join(_labels([args.first, args.second]))), args.out)


def _activations(args: argparse.Namespace) -> None:
    from training.analysis.activations import activation_maps, restyle, steadiness
    from training.analysis.stages import Stages

    styled = [restyle(load(source)) for source in sample_crops(args.data, args.crops, SEED)]
    results = {}
    for label, model in args.models.items():
        stage, maps = activation_maps(Stages(model, args.device), styled, args.stage)
        results[f"{label}\nstage {stage}"] = maps
        _report(args, model, {**steadiness(maps), "stage": stage, "crops": len(styled)})
    if args.out:
        from training.analysis.plots import activation_plot, save_plot

        save_plot(activation_plot(styled[:MOST_DRAWN], results), args.out)


def _identities(args: argparse.Namespace) -> None:
    from training.analysis.domains import domain_vectors
    from training.analysis.identities import lay_out, separation
    from training.evaluate import open_model
    from training.scoring import embed_people

    paths = [args.data, args.site] if args.site else [args.data]
    if (count := args.people or PEOPLE // len(paths)) < 2:
        raise MosError("One person has nobody to be told from. Give --people 2 or more.")
    groups = [(side, group) for side, path in enumerate(paths) for group in sample_people(path, count, SEED)]
    crops = [crop for _, group in groups for crop in group]
    people = np.repeat(range(len(groups)), [len(group) for _, group in groups])
    sides = np.array([side for side, _ in groups])[people]
    results = {}
    for label, model in args.models.items():
        figures = {}
        if args.site:
            vectors = domain_vectors(model, args.device, crops[: sides.argmax()], crops[sides.argmax() :])
            figures = {f"{name}_separation": separation(vectors[sides == n], people[sides == n]) for n, name in SIDES}
            figures["domain_separation"] = separation(vectors, sides)
        else:
            vectors = embed_people(open_model(model, args.device), crops)
        results[label] = vectors
        counts = {"people": len(groups), "crops": len(crops)}
        _report(args, model, {"separation": separation(vectors, people), **figures, **counts})
    if args.out:
        from training.analysis.plots import identity_plot, save_plot

        points = {label: lay_out(vectors, SEED) for label, vectors in results.items()}
        if args.site:
            figure = identity_plot(points, people, sides, "circles are the source's and triangles the target's")
        else:
            figure = identity_plot(points, people, np.array([crop.camera for crop in crops]))
        save_plot(figure, args.out)


def _ranking(args: argparse.Namespace) -> None:
    from training.analysis.ranked import best_results, sample_searches
    from training.evaluate import open_model

    sample = sample_searches(args.data, args.queries, args.scenes, SEED)
    results = {}
    for label, model in args.models.items():
        results[label] = rows = best_results(open_model(model, args.device), sample, args.top)
        right = [sum(result.true for result in row) for row in rows]
        present = [len(search.targets) for search in sample.searches]
        _report(args, model, {"right": right, "present": present, "scenes": len(sample.scenes)})
    if args.out:
        from training.analysis.plots import save_plot
        from training.analysis.run_plots import ranking_plot

        title = f"The best results, with their similarity, among {len(sample.scenes)} scenes"
        save_plot(ranking_plot([load(query.source) for query in sample.queries], results, title), args.out)


def _run(args: argparse.Namespace) -> int:
    from training.analysis.history import overlaps, read_history, shares
    from training.analysis.plots import save_plot
    from training.analysis.run_plots import conflict_plot, overlap_plot, usage_plot

    runs = _labels([*args.against, args.folder])
    histories = {path: read_history(path) for path in runs.values()}
    for path, (gates, conflict) in histories.items():
        figures = {f"{route} use": shares(own.values)[-1].tolist() for route, own in gates.items()}
        for (first, second), measures in overlaps(gates).items():
            figures[f"{first} {second} overlap"] = measures["submodules"].values[-1]
        if conflict:
            figures |= {"gradient cosine": conflict.values.mean(), "conflicting": (conflict.values < 0).mean()}
        _report(args, path, {name.replace(" ", "_"): value for name, value in figures.items()})
    gates = histories[args.folder].gates
    cosines = {label: conflict for label, path in runs.items() if (conflict := histories[path].conflict)}
    plots: dict[str, tuple[Callable[[Any], Any], object, str]] = {
        "usage": (usage_plot, gates, "no router"),
        "overlap": (overlap_plot, overlaps(gates), "no two routes"),
        "conflict": (conflict_plot, cosines, "no gradient_cosine, which --method mos logs"),
    }
    for name, (draw, shown, lack) in plots.items():
        if shown:
            save_plot(draw(shown), out := args.folder / f"{name}.png")
            say(f"Saved {out}.")
        else:
            say(f"No {name}.png: the run has {lack}.")
    if paths := [path for path in (args.source, args.site) if path]:
        shared = [*(f"--model={path}" for path in runs.values()), f"--device={args.device}", *["--json"] * args.json]
        for name, data in (("identities", paths), ("ranking", paths[-1:])):
            _analyse(_parser().parse_args([name, *shared, f"--out={args.folder / name}.png", "--", *map(str, data)]))
    return 0


if __name__ == "__main__":
    sys.exit(main())
