"""Smooth per-vertex values by heat diffusion along the surface."""

import math

import numpy as np
from scipy import sparse
from scipy.special import ive

from morphosphere.core.arrays import Booleans, Floats, Integers
from morphosphere.core.connectivity import Links
from morphosphere.core.errors import InputError
from morphosphere.core.factors import Factors, factorised, solve
from morphosphere.core.kernels import inlined, kernel
from morphosphere.core.mesh import Mesh
from morphosphere.core.remembering import remembered
from morphosphere.core.threads import threaded_map
from morphosphere.surface.cotangent import cotangent_weights, positive_areas, stiffness_matrix
from morphosphere.surface.flooding import RUN, in_runs
from morphosphere.surface.masks import usable_vertices

MAX_FWHM = 1000.0
_TRUNCATION = 1e-7
# Bounds on (fastest explicit rate) x time. The least keeps the error near slivers under 0.2%;
# the most bounds the number of steps.
_LEAST_STIFFNESS, _MOST_STIFFNESS = 300.0, 1e5
_EXPLICIT_SHARE = 0.995


def heat_smooth(
    mesh: Mesh, values: Floats, fwhm: float, mask: Booleans | None = None, *, amount: bool = False
) -> Floats:
    """Diffuse values (n,) or (n, columns) until a point has spread to a FWHM in mm.

    That takes time fwhm^2 / (16 ln 2). No heat crosses the edge of the mask: values outside it,
    and NaN, never enter, and come back as NaN. The area-weighted mean is conserved, or the
    sum if the values are an ``amount`` per vertex, such as area.
    """
    if not 0 <= fwhm <= MAX_FWHM:
        raise InputError(f"fwhm must be 0 to {MAX_FWHM:g} mm, not {fwhm}.")
    usable = usable_vertices(mesh, values, mask).reshape(mesh.n_vertices, -1).T
    columns = np.asarray(values, np.float64).reshape(mesh.n_vertices, -1).T
    per = positive_areas(mesh) if amount else np.ones(mesh.n_vertices)
    smoothed = np.where(usable, columns / per, np.nan)
    sharing: dict[bytes, list[int]] = {}
    time = fwhm**2 / (16 * math.log(2))
    for index, inside in enumerate(usable):
        if inside.any() and time > 0:
            sharing.setdefault(inside.tobytes(), []).append(index)
    for region, indices in sharing.items():
        smoothed[indices] = threaded_map(_flow(mesh, region, time), smoothed[indices])
    return (smoothed * per).T.reshape(np.shape(values))


@remembered(6)
def _flow(mesh: Mesh, inside: bytes, time: float) -> "_HeatFlow":
    return _HeatFlow(mesh, np.frombuffer(inside, bool), time)


class _HeatFlow:
    """exp(-t M^-1 K) as a Chebyshev series, for mass M and stiffness K.

    The series' length grows with the root of the fastest rate, which slivers make enormous. So
    the faces around fast vertices add K / limit to the mass: their rates then stay under the
    limit, and slow modes change by a share of at most (their rate / limit).
    """

    def __init__(self, mesh: Mesh, inside: Booleans, time: float) -> None:
        self._inside, size = inside, mesh.n_vertices
        kept = inside[mesh.faces].all(axis=1)
        faces, weights = mesh.faces[kept], cotangent_weights(mesh)[kept]
        mass, stiffness = positive_areas(mesh), stiffness_matrix(faces, weights, size)
        rates = abs(stiffness) @ np.ones(size) / mass
        wanted = np.quantile(rates, _EXPLICIT_SHARE) * time
        limit = float(np.clip(wanted, _LEAST_STIFFNESS, _MOST_STIFFNESS)) / time
        stiff = (rates > limit)[faces].any(axis=1)
        fastest, self._slowed = float(rates.max()) or 1.0, np.unique(faces[stiff])
        added = stiffness_matrix(faces[stiff], weights[stiff], size)
        if stiff.any():
            fastest = max(limit, (abs(stiffness - added) @ np.ones(size) / mass).max())
        block = added[self._slowed][:, self._slowed] / limit
        self._slowed_mass = factorised(block + sparse.diags_array(mass[self._slowed]))
        scales, shifts = 4 / fastest / mass, 2.0 * inside
        scales[self._slowed], shifts[self._slowed] = 4 / fastest, 0
        matrix = sparse.diags_array(scales, format="csr") @ stiffness - sparse.diags_array(shifts)
        self._links, places = in_runs(Links(matrix.indptr, matrix.indices))
        self._weights = np.zeros(len(self._links.ends))
        self._weights[places] = matrix.data
        self._terms = _chebyshev_terms(fastest * time / 2)

    def __call__(self, values: Floats) -> Floats:
        level = np.median(values[self._inside])
        rows = np.zeros((3, len(values)))
        rows[0] = np.where(self._inside, values - level, 0.0)
        slowed = self._slowed, self._slowed_mass, np.empty((3, len(self._slowed)))
        _sum_series(self._links, self._weights, *slowed, self._terms, rows)
        return np.where(self._inside, rows[2] + level, np.nan)


@inlined
def _sweep(
    links: Links,
    weights: Floats,
    current: Floats,
    other: Floats,
    share: float,
    total: Floats,
    term: float,
) -> None:
    """Turn the last polynomial's values into the next one's, and add the current one's term."""
    (starts, ends), link = links, np.uint64(0)
    for vertex in range(len(current)):
        product = 0.0
        while link < starts[vertex + 1]:
            for step in range(RUN):
                product += weights[link + np.uint64(step)] * current[ends[link + np.uint64(step)]]
            link += np.uint64(RUN)
        total[vertex] += term * current[vertex]
        other[vertex] = share * product - other[vertex]


@kernel
def _sum_series(
    links: Links,
    weights: Floats,
    slowed: Integers,
    slowed_mass: Factors,
    spare: Floats,
    terms: Floats,
    rows: Floats,
) -> None:
    """By Chebyshev's recurrence, from the values in ``rows[0]`` into ``rows[2]``; the rest is 0.

    The weights are twice the operator, whose rates are mapped to [-1, 1]. The rows of the slowed
    vertices give only their flux, which has yet to be solved for and shifted.
    """
    solved, rest = spare[0], spare[1]
    for order in range(len(terms)):
        current, other, share = rows[order % 2], rows[1 - order % 2], 1.0 if order else 0.5
        for k in range(len(slowed)):
            rest[k], other[slowed[k]] = 2 * share * current[slowed[k]] + other[slowed[k]], 0
        _sweep(links, weights, current, other, share, rows[2], terms[order])
        for k in range(len(slowed)):
            solved[k] = other[slowed[k]]
        solve(slowed_mass, solved, spare[2])
        for k in range(len(slowed)):
            other[slowed[k]] = solved[k] - rest[k]


def _chebyshev_terms(half_range: float) -> Floats:
    """Coefficients of exp(-half_range (1 + x)), scaled so that a constant is kept exactly."""
    orders = np.arange(int(8 * math.sqrt(half_range)) + 12)
    sizes = np.where(orders > 0, 2, 1) * ive(orders, half_range)
    count = max(2, int((np.cumsum(sizes[::-1]) > _TRUNCATION).sum()))
    return np.asarray(((-1.0) ** orders * sizes)[:count] / sizes[:count].sum())
