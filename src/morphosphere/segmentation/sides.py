"""The names and numbers of a region's mirror image."""

import re
from collections.abc import Mapping

from morphosphere.core.errors import InputError

_LEAST_OFFSET = 1000
_SIDES = (("left", "right"), ("Left", "Right"), ("LEFT", "RIGHT"), ("lh", "rh"), ("L", "R"))
_OTHER_SIDE = dict(_SIDES) | {right: left for left, right in _SIDES}
_SIDE = re.compile(
    r"(?<![A-Za-z])(?:([Ll]eft|[Rr]ight|LEFT|RIGHT|[lr]h)(?![a-z])|[LR](?![A-Za-z0-9]))"
)


def other_side(name: str) -> str:
    """With left and right swapped, if it names either."""
    return _SIDE.sub(lambda side: _OTHER_SIDE[side[0]], name)


def with_other_side(names: Mapping[int, str]) -> dict[int, str]:
    """The regions, then their mirror images, numbered 1000 higher or by a larger power of ten."""
    offset, mirrored = max(_LEAST_OFFSET, 10 ** len(str(max(names)))), {}
    for number, name in names.items():
        other = other_side(name)
        if other != name and other in names.values():
            raise InputError(f"the model finds {name} and {other} already. Drop --both-sides.")
        mirrored[number + offset] = f"mirrored {name}" if other == name else other
    return {**names, **mirrored}
