"""What a test found, in a sentence for each direction: where, how far, and how sure."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from morphosphere.core.arrays import Integers
from morphosphere.interfaces.arguments.common import ALPHA
from morphosphere.stats.design import Design
from morphosphere.studies.glm.spaces.space import Space

_SIDES = {"L": "left", "R": "right"}
_UNITS = {"area_mm2": "mm²", "volume_mm3": "mm³"}
# The words with which a design says what a positive effect means, and their opposites.
_OPPOSITES = {
    "values rise with ": "values fall with ",
    " is higher than ": " is lower than ",
    " is higher in ": " is lower in ",
    " is above zero": " is below zero",
    " is positive": " is negative",
}


def headline(design: Design, space: Space, maps: Mapping[str, Any], size_name: str) -> str:
    """``maps`` has a test's results by name, with the chosen correction's as ``p_corrected``."""
    p, statistic = maps["p_corrected"], maps["t" if "t" in maps else "f"]
    among = f"{maps['tested'].sum():,} {space.elements}"
    if not (significant := p <= ALPHA).any():
        return (
            f"Nothing is significant for {design.label} among {among}; the least corrected p is "
            f"{p.min():.2g}."
        )
    claims = {1: design.meaning, -1: _opposite(design.meaning)}
    if "t" not in maps:
        claims = {1: f"there is an effect of {design.label}, in no single direction"}
    sentences = []
    for sign in sorted(claims, key=lambda sign: -(sign * statistic)[significant].max()):
        if len(members := np.flatnonzero(significant & (sign * statistic > 0))):
            peak = int(members[np.abs(statistic[members]).argmax()])
            sentences.append(
                f"In {len(members):,} of {among}{_extent(space, members)}, {claims[sign]}; most "
                f"clearly at {_place(space, peak)}, where {_size(maps, peak, size_name)}."
            )
    return " ".join(sentences)


def _opposite(meaning: str) -> str:
    found = min((words for words in _OPPOSITES if words in meaning), key=meaning.index, default="")
    return meaning.replace(found, _OPPOSITES[found], 1) if found else f"not: {meaning}"


def _extent(space: Space, members: Integers) -> str:
    if not space.measure:
        return ""
    return f" ({space.domain.sizes[members].sum():,.0f} {_UNITS[space.measure]})"


def _place(space: Space, element: int) -> str:
    where = space.where(element)
    names = (name for _, name, members in space.regions if element in members)
    name = " ".join(
        filter(None, [_SIDES.get(where.get("hemi", "")), next(names, where.get("name"))])
    )
    if "x" not in where:
        return name
    position = ", ".join(str(round(float(where[axis]))) for axis in "xyz")
    point = f"({position}) mm in {where.get('space') or 'the space of the input'}"
    return f"{point} ({name})" if name else point


def _size(maps: Mapping[str, Any], peak: int, size_name: str) -> str:
    def with_limits(name: str) -> str:
        value, low, high = (maps[name + ending][peak] for ending in ("", "_low", "_high"))
        return f"{value:.3g} [{low:.3g}, {high:.3g}]"

    effect = [f"the effect is {with_limits('effect')}"] if "t" in maps else []
    size = f"{size_name} is {with_limits('effect_size')}"
    return f"{', '.join([*effect, size])} and corrected p is {maps['p_corrected'][peak]:.2g}"
