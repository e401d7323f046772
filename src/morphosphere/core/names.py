"""Names and units as a reader expects them."""

import re
from functools import cache

from morphosphere.core.sides import SIDES, side_of

# The app's own labels, in which a capital stands for a space. An atlas's capitals mean more.
_RUN_TOGETHER = re.compile(r"[a-z]+[0-9]*([A-Z0-9][a-z0-9]*)*")
_CAPITALISED = re.compile(r"[A-Z][a-z]{3,}([ -][A-Z]?[a-z]{3,})*")
_BIDS_SIDE = re.compile(r"^(.*_|)hemi-([LR])(?:_label-|_|$)")


@cache
def in_words(name: str) -> str:
    """leftHippocampus gives left hippocampus."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()


def side_and_rest(name: str) -> tuple[str | None, str]:
    """L and hippocampus for leftHippocampus; R and G front sup for rh_G_front_sup."""
    name = _BIDS_SIDE.sub(r"\2_\1", name)
    words = re.split(r"([\s_.-]+)", in_words(name) if _RUN_TOGETHER.fullmatch(name) else name)
    side = None
    if words[1:] and (side := side_of(words[0])):
        words = words[2:]
    elif words[1:] and (side := side_of(words[-1])):
        words = words[:-2]
    rest = " ".join("".join(words).replace("_", " ").split())
    return side, rest.replace("-", " ").lower() if _CAPITALISED.fullmatch(rest) else rest


def sided_name(side: str | None, rest: str) -> str:
    """With left or right in front, if it has a side."""
    return f"{SIDES[side]} {rest}".strip() if side else rest


def plain(name: str) -> str:
    """left hippocampus, for leftHippocampus."""
    return sided_name(*side_and_rest(name))


def shortened(text: str, most: int) -> str:
    """On one line of at most so many letters."""
    text = " ".join(text.split())
    return text if len(text) <= most else text[: most - 1] + "…"


def raised(units: str) -> str:
    """mm^2 gives mm²."""
    return units.replace("^2", "²").replace("^3", "³")
