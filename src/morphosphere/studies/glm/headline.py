"""What a test found, in a sentence for each direction: where, how far, and how sure."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from morphosphere.core.arrays import Integers
from morphosphere.core.names import in_words
from morphosphere.core.sides import SIDES
from morphosphere.stats.design import Design
from morphosphere.studies.glm.results import ALPHA
from morphosphere.studies.glm.spaces.space import Space

_UNITS = {"area_mm2": "mm²", "volume_mm3": "mm³"}
_CHANGES = {
    "difference": "the change from the first visit to the last",
    "rate": "the rate of change",
    "relative-rate": "the relative rate of change",
    "dilatation-rate": "the rate of dilatation",
}


def headline(
    design: Design, space: Space, maps: Mapping[str, Any], size_name: str, change: str | None = None
) -> str:
    """``maps`` has a test's results by name, with the chosen correction's as ``p_corrected``.

    ``change`` is the kind of change that was modelled in place of the values.
    """
    p, statistic = maps["p_corrected"], maps["t" if "t" in maps else "f"]
    among = f"{maps['tested'].sum():,} {space.elements}"
    of = f" in {_CHANGES[change]}" if change else ""
    if not (significant := p <= ALPHA).any():
        return (
            f"Nothing is significant for {design.label}{of} among {among}; the least corrected p "
            f"is {p_text(p.min())}."
        )
    claims = {1: design.meaning, -1: design.negative_meaning}
    if "t" not in maps:
        claims = {1: f"there is an effect of {design.label}, in no single direction"}
    sentences = []
    for sign in sorted(claims, key=lambda sign: -(sign * statistic)[significant].max()):
        if len(members := np.flatnonzero(significant & (sign * statistic > 0))):
            peak = int(members[np.abs(statistic[members]).argmax()])
            claim = f"for {_CHANGES[change]}, {claims[sign]}" if change else claims[sign]
            sentences.append(
                f"In {len(members):,} of {among}{_extent(space, members)}, {claim}; most "
                f"clearly at {_place(space, peak)}, where {_size(maps, peak, size_name)}."
            )
    return " ".join(sentences)


def p_text(p: float) -> str:
    """Two digits, or as many as show that it is above the level of significance."""
    texts = (f"{p:.{digits}g}" for digits in range(2, 18))
    return next(text for text in texts if p <= ALPHA or float(text) > ALPHA)


def with_limits(value: float, low: float, high: float) -> str:
    """Three digits each, and whole numbers in full."""
    texts = (f"{x:.0f}" if 999 < abs(x) < 1e9 else f"{x:.3g}" for x in (value, low, high))
    return "{} [{}, {}]".format(*texts)


def _extent(space: Space, members: Integers) -> str:
    if not space.measure:
        return ""
    return f" ({space.domain.sizes[members].sum():,.0f} {_UNITS[space.measure]})"


def _place(space: Space, element: int) -> str:
    where = space.where(element)
    names = (name for _, name, members in space.regions if element in members)
    name = " ".join(
        filter(None, [SIDES.get(where.get("hemi", "")), next(names, where.get("name"))])
    )
    name = in_words(name) if re.match(r"(left|right)[A-Z]", name) else name
    if "x" not in where:
        return name
    position = ", ".join(str(round(float(where[axis]))) for axis in "xyz")
    point = f"({position}) mm in {where.get('space') or 'the space of the input'}"
    return f"{point} ({name})" if name else point


def _size(maps: Mapping[str, Any], peak: int, size_name: str) -> str:
    def at_peak(name: str) -> str:
        return with_limits(*(maps[name + ending][peak] for ending in ("", "_low", "_high")))

    effect = [f"the effect is {at_peak('effect')}"] if "t" in maps else []
    size = f"{size_name} is {at_peak('effect_size')}"
    return f"{', '.join([*effect, size])} and corrected p is {p_text(maps['p_corrected'][peak])}"
