"""The views that a user can name."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from morphosphere.core.errors import InputError
from morphosphere.core.sides import side_of

Eye = tuple[float, float, float]
# Each view's title, and the direction in RAS from the head to the eye.
_FROM: dict[str, tuple[str, Eye]] = {
    "left": ("from the left", (-1.0, 0.0, 0.0)),
    "right": ("from the right", (1.0, 0.0, 0.0)),
    "behind": ("from behind", (0.0, -1.0, 0.0)),
    "front": ("from the front", (0.0, 1.0, 0.0)),
    "below": ("from below", (0.0, 0.0, -1.0)),
    "above": ("from above", (0.0, 0.0, 1.0)),
}
_OTHER_NAMES = {
    "superior": "above",
    "dorsal": "above",
    "inferior": "below",
    "ventral": "below",
    "anterior": "front",
    "posterior": "behind",
}
_ASPECTS = ("lateral", "medial")


class Viewpoint(NamedTuple):
    """One with a ``side``, L or R, shows only the structures of that side."""

    title: str
    eye: Eye
    side: str | None = None


STRAIGHT_VIEWS = {name: Viewpoint(*own) for name, own in _FROM.items()}
ALONG_AXES = [
    Viewpoint(f"from the mesh's {'+' if sum(eye) > 0 else '-'}{axis}", eye)
    for axis, (_, eye) in zip("xxyyzz", _FROM.values(), strict=True)
]


def usual_views(sides: Collection[str]) -> list[str]:
    """Those that together show nearly all of the structures on these sides."""
    if len(sides) > 1:
        return ["left-lateral", "above", "right-lateral", "left-medial", "below", "right-medial"]
    return [*(_ASPECTS if sides else ("left", "right")), "above", "below"]


def named_views(names: Sequence[str], sides: Collection[str]) -> Iterator[Viewpoint]:
    """``lateral`` and ``medial`` give a view for each of the ``sides`` that there are."""
    for name in map(str.lower, names):
        word, _, aspect = name.rpartition("-")
        if aspect in _ASPECTS and (side_of(word) or not word):
            if not (own := sorted(side for side in sides if side_of(word) in (side, None))):
                raise InputError(
                    f"no surface is known to be on {f'the {word}' if word else 'either'} side, so "
                    f"there is no {name} view. Begin the surfaces' names with left or right."
                )
            for side in own:
                is_from_left = (side == "L") == (aspect == "lateral")
                eye = STRAIGHT_VIEWS["left" if is_from_left else "right"].eye
                yield Viewpoint(aspect, eye, side)
        else:
            yield STRAIGHT_VIEWS.get(_OTHER_NAMES.get(name, name)) or _at_angles(name)


def _at_angles(text: str) -> Viewpoint:
    """The azimuth goes from the front to the person's right, and the elevation upwards."""
    try:
        azimuth, elevation = map(float, text.split(","))
    except ValueError:
        azimuth = elevation = np.nan
    if not (abs(azimuth) <= 360 and abs(elevation) <= 90):
        raise InputError(
            f"{text} is no view. Give {', '.join([*_ASPECTS, *_FROM])}, a side's such as "
            "left-medial, or an azimuth and an elevation in degrees, such as 300,20."
        )
    around, up = np.radians([azimuth, elevation])
    eye = (np.sin(around) * np.cos(up), np.cos(around) * np.cos(up), np.sin(up))
    return Viewpoint(f"from {azimuth:g}°, {elevation:g}°", eye)
