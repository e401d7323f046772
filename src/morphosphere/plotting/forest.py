"""A forest plot: each region's estimate with its confidence limits."""

import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from morphosphere.core.names import raised, shortened
from morphosphere.plotting.figures import DPI, PAGE_WIDTH, house_style, save_figure

# More rows stand in two columns, without their numbers.
_MOST_WITH_NUMBERS = 40
MOST_ESTIMATES = 150
_LONGEST_NAME, _LONGEST_KEY = 34, 115
# In inches.
_ABOVE, _BELOW, _LETTER, _GAP = 0.3, 0.85, 0.062, 0.12
_BLUE, _RED, _GREY = "#2166ac", "#b2182b", "0.35"


class Estimate(NamedTuple):
    """``numbers`` are the estimate with its limits, and its p-value, as they are to be printed."""

    name: str
    value: float
    low: float
    high: float
    is_significant: bool
    numbers: tuple[str, str] = ("", "")


def write_forest(
    path: Path | str, estimates: Sequence[Estimate], legend: str, key: str, *, pdf: bool = False
) -> Path:
    """From top to bottom, on one axis. ``key`` says what a filled mark means."""
    has_numbers = len(estimates) <= _MOST_WITH_NUMBERS
    count = len(estimates) if has_numbers else -(-len(estimates) // 2)
    blocks = [estimates[first : first + count] for first in range(0, len(estimates), count)]
    line, font_size = (0.19, 8) if has_numbers else (0.112, 6)
    height, width = _ABOVE + _BELOW + line * (count + 0.6), PAGE_WIDTH / len(blocks)
    longest = min(max(len(one.name) for one in estimates), _LONGEST_NAME)
    left = 2 * _GAP + longest * _LETTER * font_size / 8
    right = 2.9 if has_numbers else _GAP
    limits = np.array([(one.low, one.high, 0.0) for one in estimates])
    least, most = limits[np.isfinite(limits)].min(), limits[np.isfinite(limits)].max()
    margin = 0.04 * (most - least) or 1
    with house_style(font_size=8):
        figure = Figure((PAGE_WIDTH, height), DPI)
        for index, block in enumerate(blocks):
            box = np.array([index * width + left, _BELOW, width - left - right, 0])
            box[3] = height - _ABOVE - _BELOW
            axes = figure.add_axes(tuple(box / [PAGE_WIDTH, height, PAGE_WIDTH, height]))
            axes.set(xlim=(least - margin, most + margin), ylim=(count - 0.2, -0.8), yticks=[])
            axes.set_xlabel(textwrap.fill(raised(legend), 60 // len(blocks) + 10))
            _draw(axes, block, font_size)
            if has_numbers:
                _write_numbers(axes, block)
        mark = Line2D([], [], marker="o", color=_GREY, linestyle="", markersize=4)
        key = "\n".join(textwrap.shorten(line, _LONGEST_KEY) for line in key.splitlines())
        figure.legend([mark], [key], loc="lower center", frameon=False, handletextpad=0)
        return save_figure(figure, Path(path), pdf=pdf)


def _draw(axes: Any, block: Sequence[Estimate], font_size: float) -> None:
    """Significant rows have the maps' colours: blue below zero, and red above."""
    names, values, lows, highs, found, _ = zip(*block, strict=True)
    rows = np.arange(len(block))
    colours = np.where(found, np.where(np.less(values, 0), _BLUE, _RED), _GREY)
    axes.axvline(0, color="black", linewidth=0.6, zorder=2.5)
    axes.hlines(rows[::2], 0, 1, "0.95", lw=font_size * 1.4, transform=axes.get_yaxis_transform())
    axes.hlines(rows, lows, highs, colours, linewidth=1, zorder=3)
    faces = np.where(found, colours, "white")
    axes.scatter(values, rows, font_size**2 / 3, faces, edgecolors=colours, lw=0.8, zorder=4)
    axes.spines["left"].set_visible(False)
    axes.locator_params("x", nbins=5)
    for row, name in enumerate(names):
        _beside(axes, (0, row), -4, shortened(name, _LONGEST_NAME), fontsize=font_size)


def _write_numbers(axes: Any, block: Sequence[Estimate]) -> None:
    lines = [("Estimate [95% CI]", "Corrected p"), *(one.numbers for one in block)]
    for row, texts in enumerate(lines, -1):
        for text, points in zip(texts, (142, 202), strict=True):
            _beside(axes, (1, row), points, text, fontweight="bold" if row < 0 else "normal")


def _beside(axes: Any, place: tuple[int, int], points: int, text: str, **style: Any) -> None:
    """Text that ends so many points from the left (0) or right (1) edge of a row."""
    style |= {"ha": "right", "va": "center_baseline", "annotation_clip": False}
    axes.annotate(text, place, (points, 0), ("axes fraction", "data"), "offset points", **style)
