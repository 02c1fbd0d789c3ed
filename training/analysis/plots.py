"""The figures of SNR's supplement. Each takes its results by the model's name, and needs no display."""

import textwrap
from collections.abc import Sequence
from itertools import cycle
from pathlib import Path

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure

from mos_model.files import replacing
from training.analysis.activations import CHANGES

MARKERS = "o^sDvP*X<>hp"
CROPS_ACROSS = 2
plain_text = mpl.rc_context({"text.parse_math": False})
"""A `$` in a folder's name starts no formula."""


@plain_text
def divergence_plot(divergences: dict[str, list[float]], title: str) -> Figure:
    figure = Figure((7, 4.2), layout="constrained")
    axes, width = figure.subplots(), 0.8 / len(divergences)
    groups = []
    for number, values in enumerate(divergences.values()):
        groups.append(axes.bar(np.arange(len(values)) + 0.6 + (number + 0.5) * width, values, width))
        axes.bar_label(groups[-1], fmt="%.2f", fontsize=8)
    axes.set_xticks(range(1, max(map(len, divergences.values())) + 1))
    axes.set(xlabel="Stage", ylabel="Feature divergence (symmetric KL)")
    axes.set_title(textwrap.fill(title, 70))
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend([bars[0] for bars in groups], list(divergences), loc="outside lower center", ncols=2, frameon=False)
    return figure


@plain_text
def activation_plot(styled: Sequence[list[np.ndarray]], maps: dict[str, np.ndarray]) -> Figure:
    """A panel for each crop: its styles, and under them a row of maps for each model. A row has one colour scale."""
    titles = ["original", *(f"{quality}\n× {factor}" for quality, factor in CHANGES)]
    across = min(CROPS_ACROSS, len(styled))
    down = -(-len(styled) // across)
    figure = Figure((5.6 * across, (1.5 * (len(maps) + 1) + 0.4) * down), layout="constrained")
    panels = figure.subfigures(down, across, squeeze=False, wspace=0.04).ravel()
    for number, (pictures, panel) in enumerate(zip(styled, panels, strict=False)):
        grid = panel.subplots(len(maps) + 1, len(titles), subplot_kw={"xticks": [], "yticks": [], "box_aspect": 2})
        for axes, picture, title in zip(grid[0], pictures, titles, strict=True):
            axes.imshow(picture, aspect="auto")
            axes.set_title(title, fontsize=8)
        for row, (name, heats) in zip(grid[1:], maps.items(), strict=True):
            row[0].set_ylabel(name, fontsize=8)
            low, high = heats[number].min(), heats[number].max()
            for axes, heat in zip(row, heats[number], strict=True):
                axes.imshow(heat, "inferno", aspect="auto", interpolation="bilinear", vmin=low, vmax=high)
    return figure


@plain_text
def identity_plot(
    points: dict[str, np.ndarray], people: np.ndarray, shapes: np.ndarray, shape_means: str = "a shape a camera"
) -> Figure:
    """A panel for each model. People are numbered from zero, and a colour is a person."""
    figure = Figure((5.5 * len(points), 6), layout="constrained")
    palette, count = mpl.colormaps["tab20"], people.max() + 1
    colours = palette(people) if count <= palette.N else mpl.colormaps["turbo"](people / (count - 1))
    for axes, (name, places) in zip(figure.subplots(1, len(points), squeeze=False)[0], points.items(), strict=True):
        for kind, shape in zip(np.unique(shapes), cycle(MARKERS)):
            seen = shapes == kind
            axes.scatter(*places[seen].T, s=28, c=colours[seen], marker=shape, edgecolors="0.2", linewidths=0.3)
        axes.set(title=name, xticks=[], yticks=[])
    figure.supxlabel(f"A colour is a person, and {shape_means}", fontsize=10)
    return figure


def save_plot(figure: Figure, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as partial:
        figure.savefig(partial, dpi=130)
