"""Smooth per-vertex values by heat diffusion along the surface."""

import math
from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.special import ive

from morphosphere.core.arrays import Booleans, Floats
from morphosphere.core.connectivity import Links
from morphosphere.core.errors import InputError
from morphosphere.core.kernels import kernel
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
        if stiff.any():
            added = stiffness_matrix(faces[stiff], weights[stiff], size)
            fastest = max(limit, (abs(stiffness - added) @ np.ones(size) / mass).max())
            block = (added / limit + sparse.diags_array(mass))[self._slowed][:, self._slowed]
            self._solve_slowed = _factorised(block)
            self._slowed_rows = stiffness[self._slowed] * (4 / fastest)
        starts = stiffness.indptr
        self._links, places = in_runs(Links(starts, stiffness.indices))
        self._weights = np.zeros(len(self._links.ends))
        self._weights[places] = stiffness.data * np.repeat(4 / fastest / mass, np.diff(starts))
        self._terms = _chebyshev_terms(fastest * time / 2)

    def __call__(self, values: Floats) -> Floats:
        level = np.median(values[self._inside])
        current = np.where(self._inside, values - level, 0.0)
        previous, total = np.zeros((2, len(values)))
        for order, term in enumerate(self._terms[:-1]):
            self._step(previous, current, term, total)
            previous, current = current, previous if order else previous / 2
        return np.where(self._inside, total + self._terms[-1] * current + level, np.nan)

    def _step(self, previous: Floats, current: Floats, term: float, total: Floats) -> None:
        """Add a term, and turn the previous polynomial's values into the next one's."""
        slowed, before = self._slowed, previous[self._slowed]
        _recur(self._links, self._weights, previous, current, term, total)
        if len(slowed):
            solved = self._solve_slowed(self._slowed_rows @ current)
            previous[slowed] = solved - 2 * current[slowed] - before


@kernel
def _recur(
    links: Links, weights: Floats, previous: Floats, current: Floats, term: float, total: Floats
) -> None:
    """Chebyshev's recurrence for the operator whose rates are mapped to [-1, 1]."""
    starts, ends = links
    first = np.uint64(0)
    for vertex in range(len(current)):
        following = -2 * current[vertex] - previous[vertex]
        while first < starts[vertex + 1]:
            for step in range(RUN):
                link = first + np.uint64(step)
                following += weights[link] * current[ends[link]]
            first += np.uint64(RUN)
        previous[vertex] = following
        total[vertex] += term * current[vertex]


def _factorised(matrix: sparse.csr_array) -> Callable[[Floats], Floats]:
    from scipy.sparse.linalg import splu

    solve: Callable[[Floats], Floats] = splu(matrix.tocsc()).solve
    return solve


def _chebyshev_terms(half_range: float) -> Floats:
    """Coefficients of exp(-half_range (1 + x)), scaled so that a constant is kept exactly."""
    orders = np.arange(int(8 * math.sqrt(half_range)) + 12)
    sizes = np.where(orders > 0, 2, 1) * ive(orders, half_range)
    count = max(2, int((np.cumsum(sizes[::-1]) > _TRUNCATION).sum()))
    return np.asarray(((-1.0) ** orders * sizes)[:count] / sizes[:count].sum())
