"""Blocks, such as sites or matched pairs, within which people are compared."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg

from morphosphere.core.arrays import Floats, Integers
from morphosphere.core.errors import InputError
from morphosphere.stats.visits import numbered, varies_within

# In a smaller block, one person's residual says too much of the others'.
_LEAST_FOR_PEOPLE = 4
# Each block takes a column of the design, so pairs cost as the square of the people.
MAX_ROWS_TIMES_BLOCKS = 50_000_000


def block_numbers(blocks: ArrayLike, person: Integers, tested: Floats) -> Integers:
    """Each row's block, from its label. ``tested`` must vary inside some block."""
    block = numbered(blocks)
    if varies_within(person, block):
        raise InputError(
            "a person or family lies in more than one block. Put that column in the model instead."
        )
    if not varies_within(block, tested).any():
        raise InputError(
            "the tested term is constant within every block, so it cannot be tested within "
            "blocks. Take whole blocks as the units instead."
        )
    return block


def people_by_block(block: Integers, person: Integers) -> list[Integers]:
    """The people in each block."""
    own = block[np.unique(person, return_index=True)[1]]
    return np.split(np.argsort(own, kind="stable"), np.cumsum(np.bincount(own))[:-1])


def block_columns(block: Integers, design: Floats) -> Floats:
    """The columns that a design lacks for each block to have its own mean."""
    if len(block) * (count := int(block.max()) + 1) > MAX_ROWS_TIMES_BLOCKS:
        raise InputError(
            f"{count:,} blocks are too many to compare {len(block):,} scans within: scans times "
            f"blocks may be {MAX_ROWS_TIMES_BLOCKS:,} at most. Keep each block together with "
            "--whole-blocks instead."
        )
    members, basis = np.eye(count)[block], np.linalg.qr(design)[0]
    triangle, order = linalg.qr(members - basis @ (basis.T @ members), mode="r", pivoting=True)
    return np.asarray(members[:, np.sort(order[np.abs(triangle.diagonal()) > 1e-8])])


def resampled_units(block: Integers, person: Integers) -> Integers:
    """What the bootstrap draws: people or, if blocks are as small as pairs, whole blocks."""
    return block if person.max() + 1 < _LEAST_FOR_PEOPLE * (block.max() + 1) else person
