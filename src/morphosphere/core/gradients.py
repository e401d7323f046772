"""The diffusion weighting of each volume of a scan."""

from dataclasses import dataclass

from morphosphere.core.arrays import Floats


@dataclass(frozen=True, eq=False)
class Gradients:
    """b-values (n,) in s/mm^2, and vectors (n, 3) in world axes, of the lengths that were stored.

    A volume without a direction has a zero vector.
    """

    b: Floats
    vectors: Floats
