"""Run a table of MoS's ablations over several seeds, and score each run on the site's labels. It resumes."""

import argparse
import json
import statistics
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mos_model.command import positive_float, positive_int, run
from mos_model.config import PAPER
from mos_model.errors import MosError
from training import train
from training.adaptation import mos

TOP_KS, NEGATIVES = (1, 2, 3, 4, 5), (16, 32, 64, 128, 256)
DEFAULTS = {"components": "all", "negatives": 128}
TABLES: dict[str, dict[str, dict[str, Any]]] = {
    "components": {title: {"components": name} for name, title in mos.COMPONENTS.items()},
    "top-k": {f"K = {k}": {"top_k": k} for k in TOP_KS},
    "negatives": {f"{count} negatives": {"negatives": count} for count in NEGATIVES},
}
"""Each row's title and its settings."""
NO_EFFECT = {"top-k": ("daps",), "negatives": ("none", "daps", "task", "task-domain")}
"""The --components that lack what a table varies."""
COLUMNS = ("mAP", "top1", "AP50", "recall")
OWN_OPTIONS = ("table", "seeds", "test_scenes", "json")


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m training.ablate", description=__doc__, parents=[mos.options()])
    add = parser.add_argument
    add("site", type=Path, help="a data set of scenes, or a labelled clip. Only the scoring reads its labels")
    add("--source", nargs="+", action="extend", required=True, type=Path, metavar="PATH", help="labelled scenes")
    add("--out", type=Path, required=True, metavar="DIR", help="it gets a folder for each row and seed")
    start = parser.add_mutually_exclusive_group()
    start.add_argument("--model", type=Path, metavar="PATH", help="a checkpoint or training folder (the starter)")
    start.add_argument("--preset", choices=[PAPER], help="start each run from ImageNet's weights")
    add("--table", choices=TABLES, default="components", help="the paper's Table 1, or a half of its Table 2")
    add("--seeds", type=positive_int, default=3, metavar="N", help="counted from --seed (3)")
    add("--steps", type=positive_int, metavar="N", help="of each run (20 epochs)")
    add("--test-scenes", type=positive_int, metavar="N", help="score on so many of a sequence's scenes (2 a second)")
    add("--json", action="store_true", help="print JSON Lines, with each seed's scores")
    add("--rate", type=positive_float, metavar="R", help="the highest learning rate (the preset's own)")
    train.add_shared_options(parser)
    parser.set_defaults(method="mos", crops=False, source_steps=None)
    args = parser.parse_args(argv)
    return run(lambda: _ablate(args))


def _ablate(args: argparse.Namespace) -> int:
    own = {name: vars(args).pop(name) for name in OWN_OPTIONS}
    mos.check(args)
    if args.weights and not args.preset:
        raise MosError("--weights is for a new model. Add --preset, or leave it out.")
    varied = own["table"].replace("-", "_")
    if getattr(args, varied) != mos.options().get_default(varied):
        raise MosError(f"The table varies --{own['table']}. Leave that out, or choose another --table.")
    if args.components in NO_EFFECT.get(own["table"], ()):
        raise MosError(f"With --components {args.components}, all this table's rows would be equal. Leave that out.")

    from training.adaptation.trials import Trials

    trials, rows = Trials(args, own["test_scenes"]), dict[str, list[dict[str, float]]]()
    defaults = DEFAULTS | {"top_k": trials.top_k}
    if not args.preset and own["table"] == "components":
        rows["the starting model"] = [trials.of_start()]
    for seed in range(args.seed, args.seed + own["seeds"]):
        for title, settings in TABLES[own["table"]].items():
            changed = {name: value for name, value in settings.items() if value != defaults[name]}
            rows.setdefault(title, []).append(trials.of_run(changed, seed))
    print(*(_json_lines(rows) if own["json"] else _table(rows)), sep="\n")
    return 0


def _summary(runs: list[dict[str, float]]) -> dict[str, dict[str, Any]]:
    """In percent. The spread is the sample standard deviation, which one run does not have."""
    columns = {name: [100 * scores[name] for scores in runs] for name in COLUMNS if name in runs[0]}
    return {
        name: {
            "mean": round(statistics.mean(values), 2),
            "spread": round(statistics.stdev(values), 2) if len(values) > 1 else None,
            "seeds": [round(value, 2) for value in values],
        }
        for name, values in columns.items()
    }


def _json_lines(rows: dict[str, list[dict[str, float]]]) -> list[str]:
    return [json.dumps({"row": title} | _summary(runs)) for title, runs in rows.items()]


def _table(rows: dict[str, list[dict[str, float]]]) -> list[str]:
    """In Markdown."""
    summaries = {title: _summary(runs) for title, runs in rows.items()}
    names = list(next(iter(summaries.values())))
    lines = [["", *names], ["---"] * (1 + len(names))]
    for title, summary in summaries.items():
        lines.append([title, *(_cell(summary[name]["mean"], summary[name]["spread"]) for name in names)])
    return [f"| {' | '.join(cells)} |" for cells in lines]


def _cell(mean: float, spread: float | None) -> str:
    return f"{mean:.1f}" if spread is None else f"{mean:.1f} ± {spread:.1f}"


if __name__ == "__main__":
    sys.exit(main())
