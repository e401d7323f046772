"""Who belongs together, and how far sites could pass for what is tested."""

from collections.abc import Hashable, Iterable, Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from morphosphere.core.arrays import Floats, Integers
from morphosphere.stats.hypothesis import Contrast, contrast_matrix

# On the 23 sites of fcon1000, groupings below this kept the family-wise error near 5%. Just above
# it, the error was 10 to 13%.
MOST_IMBALANCE = 1.25


def joined(people: Sequence[str], ties: Iterable[tuple[str, Hashable]]) -> dict[str, str]:
    """For each person, the first of those whom a chain of shared labels ties them to."""
    numbers: dict[Hashable, int] = {person: k for k, person in enumerate(people)}
    pairs = [[numbers.setdefault(end, len(numbers)) for end in (who, (to,))] for who, to in ties]
    ends = np.array(pairs, int).reshape(-1, 2).T
    graph = sparse.coo_array((np.ones(len(pairs)), tuple(ends)), (len(numbers),) * 2)
    parts, firsts = connected_components(graph, directed=False)[1], dict[int, str]()
    return {person: firsts.setdefault(parts[k], person) for k, person in enumerate(people)}


def imbalance(
    design: Floats, tested: Contrast, site: Integers, person: Integers, unit: Integers
) -> float:
    """The variance that offsets of the sites add to a contrast, against that of people's own.

    With the estimate w'y it is sum(sum of w in a site)^2 / sum(w^2), taken over units where they
    weigh more than their rows. It is 0 if the sites are balanced or modelled, and averages under 1
    for groups drawn by lot. A test of a mean compares nobody, and gets 0. The labels count from 0.
    """
    root = np.bincount(person)[person, None] ** -0.5
    scaled = design * root
    lengths = np.linalg.norm(scaled, axis=0)
    estimates = contrast_matrix(tested, len(lengths)) / lengths @ np.linalg.pinv(scaled / lengths)
    weights = np.linalg.qr(estimates.T)[0] * root
    if np.abs(weights.sum(axis=0)).max() > 1e-6:
        return 0.0

    def variance(labels: Integers) -> float:
        groups = np.unique(labels, return_inverse=True)[1]
        return float(sum((np.bincount(groups, own) ** 2).sum() for own in weights.T))

    own = max(variance(unit * (site.max() + 1) + site), float((weights**2).sum()))
    return variance(site) / own
