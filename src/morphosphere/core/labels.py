"""A parcellation of a surface."""

import colorsys
import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from morphosphere.core.arrays import Floats, Integers
from morphosphere.core.sides import side_of

_GOLDEN_TURN = 0.381966
# Words that say where a region is, and not which: ctx-lh-unknown is unknown.
_PLACES = {"ctx", "cortex", "wm", "roi", "label"}
_NOT_CORTEX = {
    *("unknown", "corpuscallosum", "background", "none", "wall", "non", "not", "noncortex"),
    *("noncortical", "subcortex", "subcortical", "unassigned", "undefined", "nolabel", "no"),
}
_NEVER_CORTEX = ("medialwall", "unlabelled", "unlabeled", "???")


class Region(NamedTuple):
    """Its colour is red, green, blue and opacity, each from 0 to 1."""

    name: str
    colour: tuple[float, float, float, float]


UNASSIGNED = Region("???", (1.0, 1.0, 1.0, 0.0))


def numbered_region(key: int) -> Region:
    """For a key that has no name. Keys up to 0 stand for no region."""
    colour = (*colorsys.hsv_to_rgb(key * _GOLDEN_TURN % 1, 0.6, 0.9), 1.0)
    return Region(f"region {key}", colour) if key > 0 else UNASSIGNED


def bare_name(region_name: str) -> str:
    """A region's name in lower case, without punctuation and the words for its side."""
    words = re.findall(r"[^\W\d_]+|\d+|\?+", region_name.lower())
    return "".join(word for word in words if word not in _PLACES and not side_of(word))


def is_cortex(region_name: str) -> bool:
    """False for the medial wall and for what is unassigned, however an atlas spells them."""
    name = bare_name(region_name)
    is_wall = name.rstrip("0123456789") in _NOT_CORTEX or any(w in name for w in _NEVER_CORTEX)
    return bool(region_name.strip()) and not is_wall


def dice(found: Integers, truth: Integers, count: int) -> Floats:
    """The overlap (count,) of two maps in each of the labels from 0 up; NaN if neither has it."""
    sizes = sum(np.bincount(one.ravel(), minlength=count) for one in (found, truth))
    shared = np.bincount(truth[found == truth], minlength=count)
    return np.asarray(np.divide(2 * shared, sizes, out=np.full(count, np.nan), where=sizes > 0))


@dataclass(frozen=True, eq=False)
class Labels:
    """A key for each vertex, and the region that each key names."""

    keys: Integers
    regions: dict[int, Region]

    def without_negative_keys(self) -> "Labels":
        """The same parcellation, with a region for every key, as GIFTI needs it.

        Unassigned vertices get key 0, unless that is a part of cortex. They then get a new key,
        as does any region with a negative one.
        """
        regions = {
            key: numbered_region(key) for key in np.unique(self.keys).tolist()
        } | self.regions
        keys = self.keys.copy()
        for key in sorted((key for key in regions if key < 0), reverse=True):
            region = regions.pop(key)
            is_wall = not (is_cortex(region.name) or is_cortex(regions.get(0, UNASSIGNED).name))
            new = 0 if is_wall else max([0, *regions]) + 1
            regions.setdefault(new, region if is_cortex(region.name) else UNASSIGNED)
            keys[self.keys == key] = new
        return Labels(keys, regions)
