"""The figures of a run's routes, its gradients and its answers."""

from collections.abc import Sequence

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from training.analysis.history import Route, Series, shares, submodules_of
from training.analysis.plots import plain_text
from training.analysis.ranked import Result

RIGHT, WRONG = "#009e73", "#d55e00"
SMOOTHED_SHARE = 0.1
"""Of a run's lines."""


@plain_text
def usage_plot(gates: dict[Route, Series]) -> Figure:
    """A panel for each route: its submodules' shares through training, and beside them those at the end."""
    across = len({route.task for route in gates})
    down = -(-len(gates) // across)
    figure = Figure((6.4 * across, 2.9 * down + 0.3), layout="constrained")
    grid = figure.subplots(down, 2 * across, squeeze=False, width_ratios=[2, 1] * across).reshape(-1, 2)
    for (course, end), (route, (steps, values)) in zip(grid, gates.items(), strict=False):
        names = ["+".join(str(block + 1) for block in kept) for kept in submodules_of(values)]
        used, colours = shares(values), mpl.colormaps["tab10"](np.arange(len(names)) % 10)
        course.stackplot([0, *steps], np.vstack([used[:1], used]).T, colors=colours)
        _over_steps(
            course, title=str(route).capitalize(), ylabel="Share of the gates", xlim=(0, steps[-1]), ylim=(0, 1)
        )
        end.bar_label(end.barh(names, used[-1], color=colours), fmt="%.2f", fontsize=8, padding=2)
        end.set(xlim=(0, 1.25), xticks=[], ylabel="Blocks kept", xlabel=f"At step {steps[-1]}")
        end.spines[["top", "right", "bottom"]].set_visible(False)
    return figure


@plain_text
def overlap_plot(overlaps: dict[tuple[Route, Route], dict[str, Series]]) -> Figure:
    """Between tasks above, and between domains below."""
    panels: dict[str, dict[str, dict[str, Series]]] = {}
    for (first, second), measures in sorted(overlaps.items(), key=lambda pair: pair[0][0].task == pair[0][1].task):
        by_task = first.task != second.task
        title = f"{first.task} against {second.task}" if by_task else f"{first.domain} against {second.domain}"
        panels.setdefault(title.capitalize(), {})[first.domain if by_task else first.task] = measures
    figure = Figure((8, 3.2 * len(panels)), layout="constrained")
    for axes, (title, pairs) in zip(figure.subplots(len(panels), squeeze=False)[:, 0], panels.items(), strict=True):
        for number, (name, measures) in enumerate(pairs.items()):
            for (measure, series), style in zip(measures.items(), ("-", "--"), strict=True):
                label = f"{name}: {measure}" if name else measure
                axes.plot(*series, style, color=f"C{number}", marker="o", ms=3, markevery=[-1], label=label)
        _over_steps(axes, title=title, ylabel="Weighted IoU of the routes")
        axes.set_ylim(min(axes.get_ylim()[0], 0.9), 1.005)
        axes.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    return figure


@plain_text
def conflict_plot(cosines: dict[str, Series]) -> Figure:
    """For each run: a dot for each reading, and their moving mean."""
    figure = Figure((8, 4.2), layout="constrained")
    axes, lines = figure.subplots(), []
    axes.axhline(0, color="0.4", linewidth=0.8)
    for number, (steps, values) in enumerate(cosines.values()):
        reach = round(SMOOTHED_SHARE * len(values) / 2)
        means = [values[max(n - reach, 0) : n + reach + 1].mean() for n in range(len(values))]
        axes.scatter(steps, values, 10, f"C{number}", alpha=max(0.15, 1 / len(values) ** 0.25), linewidths=0)
        lines += axes.plot(steps, means, color=f"C{number}")
    title = "The detection and identity gradients in the head's blocks"
    _over_steps(axes, title=title, ylabel="Cosine (below 0 they conflict)")
    names = [
        f"{name}: mean {own.values.mean():+.3f}, {(own.values < 0).mean():.0%} below 0" for name, own in cosines.items()
    ]
    figure.legend(lines, names, loc="outside lower center", frameon=False)
    return figure


def _over_steps(axes: Axes, **settings: object) -> None:
    axes.set(xlabel="Step", **settings)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.spines[["top", "right"]].set_visible(False)


@plain_text
def ranking_plot(queries: Sequence[np.ndarray], results: dict[str, list[list[Result]]], title: str) -> Figure:
    """A panel for each model, with a row for each query."""
    top = max(len(row) for rows in results.values() for row in rows)
    figure = Figure((max(0.72 * (top + 1), 4) * len(results), 1.55 * len(queries) + 0.7), layout="constrained")
    panels = figure.subfigures(1, len(results), squeeze=False, wspace=0.05)[0]
    for panel, (name, rows) in zip(panels, results.items(), strict=True):
        panel.suptitle(name)
        grid = panel.subplots(len(queries), top + 1, squeeze=False, subplot_kw={"xticks": [], "yticks": []})
        for cells, query, row in zip(grid, queries, rows, strict=True):
            _framed(cells[0], query, "query", "black")
            for axes, (crop, score, true) in zip(cells[1:], row, strict=False):
                _framed(axes, crop, f"{'✓' if true else '✗'} {score:.2f}", RIGHT if true else WRONG)
            for axes in cells[1 + len(row) :]:
                axes.set_axis_off()
    figure.supxlabel(title, fontsize=9)
    return figure


def _framed(axes: Axes, crop: np.ndarray, title: str, colour: str) -> None:
    axes.imshow(crop, aspect="auto")
    axes.set_title(title, fontsize=8, color=colour, pad=3)
    axes.spines[:].set(color=colour, linewidth=2.5)
