"""Curves of the tissues' responses."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from morphosphere.diffusion.fibres.responses import TISSUE_NAMES, Responses
from morphosphere.plotting.colours import write_png
from morphosphere.plotting.lettering import round_ticks
from morphosphere.plotting.line_charts import ChartAxis, ChartLine, line_chart

_ANGLES = np.linspace(0, 90, 46)
_COLOURS = {"wm": "#0072b2", "gm": "#009e73", "csf": "#d55e00"}
# The lowest, the middle and the highest shell, from matplotlib's plasma.
_SHELL_COLOURS = ((13, 8, 135), (162, 29, 154), (242, 132, 75))
_ALONE, _PAIRED = 560, 480
_MARGIN, _LEAST_SHARE = 0.05, 1e-4


def write_response_curves(
    path: Path, used: Responses, others: Sequence[Responses], others_name: str
) -> Path:
    """The fibre's signal by angle and, with other tissues, each one's decay.

    ``others`` are dashed, and scaled to the same mean in the lowest shell.
    """
    if not used.isotropic:
        return write_png(path, _shapes(used, others, others_name, _ALONE))
    charts = _shapes(used, others, others_name, _PAIRED), _decays(used, others)
    return write_png(path, Image.fromarray(np.hstack([np.asarray(chart) for chart in charts])))


def _shapes(used: Responses, others: Sequence[Responses], name: str, width: int) -> Image.Image:
    shares, lines = np.linspace(0, 1, len(used.b) - 1), []
    mixed = (np.interp(shares, (0, 0.5, 1), own) for own in np.transpose(_SHELL_COLOURS))
    colours = ["rgb({:.0f}, {:.0f}, {:.0f})".format(*rgb) for rgb in zip(*mixed, strict=True)]
    for own in (*others, used):
        profiles = own.profiles(_ANGLES)[1:] * used.fibre[1, 0] / own.fibre[1, 0]
        for b, profile, colour in zip(own.b[1:], profiles, colours, strict=True):
            label = f"b = {b:.0f}" if own is used else None
            lines.append(ChartLine(_ANGLES, profile, colour, label, dashed=own is not used))
    values = np.concatenate([line.y for line in lines])
    low, high = min(0, values.min()), (1 + _MARGIN) * values.max()
    lines += [ChartLine(np.empty(0), np.empty(0), "grey", name, dashed=True)] if others else []
    angles = {float(angle): str(angle) for angle in range(0, 91, 15)}
    signals = {tick: f"{tick:zg}" for tick in round_ticks(low, high)}
    across = ChartAxis("Angle from the fibre (degrees)", 0, 90, angles)
    up = ChartAxis("Signal of one fibre", low, high, signals)
    return line_chart(across, up, lines, width, rising=True)


def _decays(used: Responses, others: Sequence[Responses]) -> Image.Image:
    lines = []
    for own in (*others, used):
        for tissue, means in own.means.items():
            logs, is_used = np.log10(np.maximum(means / means[0], _LEAST_SHARE)), own is used
            label = TISSUE_NAMES[tissue] if is_used else None
            lines.append(ChartLine(own.b, logs, _COLOURS[tissue], label, not is_used, is_used))
    low, margin = min(-1, *(line.y.min() for line in lines)), _MARGIN * used.b[-1]
    shares = {float(power): f"{10.0**power:g}" for power in range(math.ceil(low), 1)}
    across = ChartAxis("b (s/mm²)", -margin, used.b[-1] + margin, {b: f"{b:.0f}" for b in used.b})
    up = ChartAxis("Mean signal / S0", (1 + _MARGIN) * low, -_MARGIN * low, shares)
    return line_chart(across, up, lines, _PAIRED, rising=False)
