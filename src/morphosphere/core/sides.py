"""Left and right, as tables, atlases and file names spell them."""

import re
from collections.abc import Mapping

from morphosphere.core.errors import InputError

SIDES = {"L": "left", "R": "right"}
_SPELLINGS = (("left", "right"), ("Left", "Right"), ("LEFT", "RIGHT"), ("lh", "rh"), ("L", "R"))
_OTHER_SIDE = dict(_SPELLINGS) | {right: left for left, right in _SPELLINGS}
_LETTERS = {word.casefold(): word[0].upper() for word in _OTHER_SIDE}
_LEAST_OFFSET = 1000
_SIDE = re.compile(
    r"(?<![A-Za-z])(?:([Ll]eft|[Rr]ight|LEFT|RIGHT|[lr]h)(?![a-z])|[LR](?![A-Za-z0-9]))"
)


def side_of(word: str) -> str | None:
    """L for l, lh or left, and R for r, rh or right, in any case. None for any other word."""
    return _LETTERS.get(word.casefold())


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
