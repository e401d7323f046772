"""Curves of the tissues' responses."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from morphosphere.diffusion.fibres.responses import TISSUE_NAMES, Responses
from morphosphere.plotting.figures import house_style

_ANGLES = np.linspace(0, 90, 46)
_COLOURS = {"wm": "#0072b2", "gm": "#009e73", "csf": "#d55e00"}


def write_response_curves(
    path: Path, used: Responses, others: Sequence[Responses], others_name: str
) -> Path:
    """The fibre's signal by angle and, with other tissues, each one's decay.

    ``others`` are dashed, and scaled to the same mean in the lowest shell.
    """
    with house_style():
        figure = Figure((9.6 if used.isotropic else 5.6, 3.6), 100, layout="constrained")
        shapes, *decays = figure.subplots(1, 1 + bool(used.isotropic), squeeze=False)[0]
        colours = matplotlib.colormaps["plasma"](np.linspace(0, 0.7, len(used.b) - 1))
        for own in (*others, used):
            style = {} if own is used else {"linestyle": "--", "linewidth": 0.8}
            profiles = own.profiles(_ANGLES)[1:] * used.fibre[1, 0] / own.fibre[1, 0]
            for b, profile, colour in zip(own.b[1:], profiles, colours, strict=True):
                label = f"b = {b:.0f}" if own is used else None
                shapes.plot(_ANGLES, profile, color=colour, label=label, **style)
            for name, means in own.means.items() if decays else ():
                style |= {"marker": "o", "label": TISSUE_NAMES[name]} if own is used else {}
                decays[0].plot(own.b, means / means[0], color=_COLOURS[name], **style)
        if others:
            shapes.plot([], [], "--", color="grey", linewidth=0.8, label=others_name)
        shapes.set(xlabel="Angle from the fibre (degrees)", ylabel="Signal of one fibre")
        shapes.set(xlim=(0, 90), xticks=range(0, 91, 15))
        shapes.set_ylim(bottom=min(0, used.profiles(_ANGLES)[1:].min()))
        for axes in decays:
            axes.set(xlabel="b (s/mm²)", ylabel="Mean signal / S0", yscale="log", xticks=used.b)
            axes.yaxis.set(major_formatter="{x:g}", minor_formatter=NullFormatter())
        for axes in (shapes, *decays):
            axes.legend(frameon=False)
        figure.savefig(path)
    return path
