"""Steps of the kernels on rows of elements. As plain loops, they are vectorised."""

from morphosphere.core.arrays import Floats
from morphosphere.core.kernels import inlined


@inlined
def add_product(total: Floats, first: Floats, second: Floats) -> None:
    """total += first * second"""
    for element in range(len(total)):
        total[element] += first[element] * second[element]


@inlined
def add_multiple(total: Floats, factor: float, values: Floats) -> None:
    """total += factor * values"""
    for element in range(len(total)):
        total[element] += factor * values[element]
