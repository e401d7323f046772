"""A parcellation of a surface."""

from dataclasses import dataclass
from typing import NamedTuple

from morphosphere.core.arrays import Integers


class Region(NamedTuple):
    name: str
    colour: tuple[float, float, float, float]


@dataclass(frozen=True, eq=False)
class Labels:
    """A key for each vertex, and the region that each key names."""

    keys: Integers
    regions: dict[int, Region]
