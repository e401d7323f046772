import numpy as np

from morphosphere.diffusion.even_harmonics import DEGREES, coefficient_count, parity_basis
from morphosphere.diffusion.shells import distinct_directions, highest_degree


def test_the_highest_degree_is_the_last_whose_basis_has_a_condition_of_100_or_less(rng):
    seen = set()
    for _ in range(60):
        directions = rng.normal(size=(rng.integers(5, 150), 3)) * [1, 1, rng.uniform(0.1, 1)]
        possible = [d for d in DEGREES if coefficient_count(d) <= distinct_directions(directions)]
        sound = [d for d in possible if np.linalg.cond(parity_basis(directions, d)) <= 100]
        assert highest_degree(directions) == max(sound, default=0)
        seen.add(max(sound, default=0))
    assert len(seen) >= 5
