"""Lay out a chart of centiles over age, for a page to draw as SVG."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.plotting.lettering import round_ticks

WIDTH, HEIGHT = 560, 320
_LEFT, _RIGHT, _TOP, _BOTTOM = 64, 44, 10, 40
_MARGIN = 0.04


class CentileChart(NamedTuple):
    """Positions are in pixels. Each band lies between a centile and its opposite."""

    frame: tuple[int, int, int, int]
    bands: list[str]
    median: str
    limits: list[str]
    ends: list[tuple[float, float]]
    dots: dict[str, tuple[float, float]]
    age_ticks: list[tuple[float, str]]
    value_ticks: list[tuple[float, str]]


def centile_chart(chart: Mapping[str, Any]) -> CentileChart:
    """From an entry of charts.json. The threshold's lines may leave the frame."""
    ages, curves = np.array(chart["ages"]), np.array(chart["centiles"])
    dots, limits = np.array(list(chart["dots"].values())).reshape(-1, 2), np.array(chart["limits"])
    reach = np.ptp(curves) / 2
    shown = np.r_[dots[:, 1], limits.clip(curves.min() - reach, curves.max() + reach).ravel()]
    low, high = shown.min() - _MARGIN * np.ptp(shown), shown.max() + _MARGIN * np.ptp(shown)
    right, bottom = WIDTH - _RIGHT, HEIGHT - _BOTTOM

    def x(age: Floats) -> Floats:
        return np.asarray(_LEFT + (age - ages[0]) / np.ptp(ages) * (right - _LEFT)).round(1)

    def y(value: Floats) -> Floats:
        return np.asarray(bottom - (value - low) / (high - low) * (bottom - _TOP)).round(1)

    def points(values: Floats, step: int = 1) -> str:
        return " ".join(f"{a},{b}" for a, b in np.c_[x(ages), y(values)][::step].tolist())

    middle, at_ages, at_values = (
        len(curves) // 2,
        round_ticks(ages[0], ages[-1]),
        round_ticks(low, high),
    )
    return CentileChart(
        (_LEFT, _TOP, right, bottom),
        [f"{points(curves[k])} {points(curves[-1 - k], -1)}" for k in range(middle)],
        points(curves[middle]),
        [points(limit) for limit in limits],
        [(right, height) for height in y(curves[:, -1]).tolist()],
        dict(
            zip(
                chart["dots"],
                zip(x(dots[:, 0]).tolist(), y(dots[:, 1]).tolist(), strict=True),
                strict=True,
            )
        ),
        [(float(x(tick)), f"{tick:zg}") for tick in at_ages],
        [(float(y(tick)), f"{tick:zg}") for tick in at_values],
    )
