"""One set of classes for both hemispheres, whatever each side's keys and names are."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment

from morphosphere.core.arrays import Integers
from morphosphere.core.errors import InputError
from morphosphere.core.labels import Region

MOST_CLASSES = 1200
_LEAST_OVERLAP = 0.3


def shared_classes(
    regions: Mapping[str, Mapping[int, Region]], keys: Mapping[str, Sequence[Integers]]
) -> dict[str, dict[int, int]]:
    """For each side, the class of each key. ``keys`` are maps on one grid, the right mirrored.

    Regions of the same name share a class. Of the rest, those that lie in the same place do.
    """
    first, *others = sorted(regions)
    if (most := max(map(len, regions.values()))) > MOST_CLASSES:
        raise InputError(f"the labels have {most:,} regions; the limit is {MOST_CLASSES:,}.")
    classes = {first: {key: index for index, key in enumerate(sorted(regions[first]))}}
    for side in others:
        own, theirs = sorted(regions[side]), sorted(regions[first])
        overlap = (_atlas(keys[side], own).T @ _atlas(keys[first], theirs)).toarray()
        names = [[regions[s][key].name for key in k] for s, k in ((side, own), (first, theirs))]
        affinity = np.where(overlap > _LEAST_OVERLAP, overlap, 0) + 3 * np.equal.outer(*names)
        pairs = zip(*linear_sum_assignment(affinity, maximize=True), strict=True)
        paired = {own[row]: int(column) for row, column in pairs if affinity[row, column]}
        single = [key for key in own if key not in paired]
        classes[side] = paired | {key: len(theirs) + index for index, key in enumerate(single)}
    return classes


def as_classes(keys: Integers, classes: Mapping[int, int]) -> Integers:
    """The class of each key, all of which must be in the mapping."""
    known = sorted(classes)
    return np.array([classes[key] for key in known], np.int16)[np.searchsorted(known, keys)]


def _atlas(maps: Sequence[Integers], keys: list[int]) -> sparse.csr_array:
    """How often each vertex has each key, with columns of length 1."""
    count = len(maps[0])
    counts = sparse.csr_array((count, len(keys)))
    for one in maps:
        entries = np.ones(count), np.searchsorted(keys, one), np.arange(count + 1)
        counts += sparse.csr_array(entries, counts.shape)
    return counts @ sparse.diags_array(1 / np.sqrt(np.maximum(counts.power(2).sum(axis=0), 1)))
