"""Plot how a model's features answer to style and to identity. Repeat --model to compare models."""

import argparse
import json
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from mos_model import STARTER
from mos_model.command import add_device, positive_int, printable, run, say
from mos_model.errors import MosError
from training.analysis.samples import sample_crops, sample_people
from training.data.records import load

FORMATS = (".png", ".svg", ".pdf")
MOST_DRAWN = 12
SEED = 0


def main(argv: Sequence[str] | None = None) -> int:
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
    command.add_argument("--people", type=positive_int, default=20, metavar="N", help="(%(default)s)")
    args = parser.parse_args(argv)
    return run(lambda: _analyse(args))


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


def _report(args: argparse.Namespace, model: Path, figures: dict[str, float | list[float]]) -> None:
    rounded = {name: np.round(value, 4).tolist() for name, value in figures.items()}
    text = printable(f"{model}: " + ", ".join(f"{name} {value}" for name, value in rounded.items()))
    print(json.dumps({"model": str(model)} | rounded) if args.json else text, flush=True)


def _loaded(sources: list[Path | bytes]) -> Iterator[np.ndarray]:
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
    from training.analysis.identities import lay_out, separation
    from training.crop_scoring import View, embed
    from training.evaluate import open_model

    if args.people < 2:
        raise MosError("One person has nobody to be told from. Give --people 2 or more.")
    groups = sample_people(args.data, args.people, SEED)
    crops = [crop for group in groups for crop in group]
    people = np.repeat(range(len(groups)), [len(group) for group in groups])
    results = {}
    for label, model in args.models.items():
        results[label] = embed(open_model(model, args.device), [View(crop.source) for crop in crops])
        counts = {"people": len(groups), "crops": len(crops)}
        _report(args, model, {"separation": separation(results[label], people), **counts})
    if args.out:
        from training.analysis.plots import identity_plot, save_plot

        points = {label: lay_out(vectors, SEED) for label, vectors in results.items()}
        save_plot(identity_plot(points, people, np.array([crop.camera for crop in crops])), args.out)


if __name__ == "__main__":
    sys.exit(main())
