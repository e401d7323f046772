"""Sort a scan's volumes into shells, and choose what each fit uses."""

import math
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

import numpy as np

from morphosphere.core.arrays import Floats, Integers, row_norm, unit
from morphosphere.core.errors import InputError, some_of
from morphosphere.core.gradients import Gradients
from morphosphere.core.icosphere import icosphere
from morphosphere.diffusion.even_harmonics import DEGREES, coefficient_count, parity_basis

B0_THRESHOLD = 100.0
USUAL_DEGREE, FIBRE_DEGREE = 8, 12
_SHELL_GAP = 80.0
_WIDEST_SHELL = 0.25
_HIGHEST_B = 100_000.0
_GAUSSIAN_B = 1600.0
_SAME_DIRECTION = math.cos(math.radians(2))
_WORST_CONDITION = 100.0


class TooFewDirectionsError(InputError):
    """The series fixes no tensor, as is usual for a reference or trace scan."""


@dataclass(frozen=True, eq=False)
class Shell:
    """Volumes of about one b-value, by their index in the scan, and their unit directions."""

    b: float
    volumes: Integers
    directions: Floats

    def __str__(self) -> str:
        return f"{len(self.volumes)} at b = {self.b:.0f}"


@dataclass(frozen=True, eq=False)
class Scheme:
    """Shells by rising b. ``undirected`` volumes are weighted but have no direction: traces."""

    gradients: Gradients
    unweighted: Integers
    shells: list[Shell]
    undirected: Integers

    def shell(self, b: float | None = None) -> Shell:
        """The one at b; or else the one with most volumes, and of several such the highest."""
        if b is None:
            chosen = max(self.shells, key=lambda shell: (len(shell.volumes), shell.b))
        else:
            chosen = min(self.shells, key=lambda shell: abs(shell.b - b))
            if not abs(chosen.b - b) <= max(_SHELL_GAP, 0.05 * chosen.b):
                raise InputError(
                    f"there is no shell at b = {b:g}; the volumes are {some_of(self.shells)}."
                )
        if (
            np.ptp(values := self.gradients.b[chosen.volumes])
            > _SHELL_GAP + _WIDEST_SHELL * chosen.b
        ):
            raise InputError(
                f"the b-values from {values.min():.0f} to {values.max():.0f} form no shell, and an "
                "ODF needs one. Grid and random schemes cannot be used."
            )
        return chosen

    def tensor_volumes(self) -> Integers:
        """The shells up to b = 1600, where decay is near Gaussian; more if those fix no tensor."""
        for count in range(1, len(self.shells) + 1):
            volumes = np.concatenate([shell.volumes for shell in self.shells[:count]])
            is_last = count == len(self.shells) or self.shells[count].b > _GAUSSIAN_B
            if is_last and highest_degree(self.gradients.vectors[volumes], 2):
                return np.sort(volumes)
        raise TooFewDirectionsError(
            "a tensor needs six well-spread directions, which this scan lacks."
        )


def find_shells(gradients: Gradients, b0_threshold: float = B0_THRESHOLD) -> Scheme:
    """b below the threshold is unweighted. A new shell starts wherever b jumps by more than 80."""
    b, has_direction = gradients.b, row_norm(gradients.vectors) > 0
    span = f"The b-values run from {b.min():g} to {b.max():g}"
    if b.max() < b0_threshold or b.max() > _HIGHEST_B:
        kind = TooFewDirectionsError if b.max() < b0_threshold else InputError
        raise kind(f"{span}, where a diffusion scan has about 1000 s/mm^2.")
    if b.min() >= b0_threshold:
        raise InputError(
            f"{span}, so no volume is unweighted (b below {b0_threshold:g}). If the lowest stands "
            "for 0, raise --b0-threshold."
        )
    weighted = np.flatnonzero((b >= b0_threshold) & has_direction)
    if not len(weighted):
        raise TooFewDirectionsError(
            "no diffusion-weighted volume has a direction: all the vectors are zero."
        )
    weighted = weighted[np.argsort(b[weighted], kind="stable")]
    groups = map(np.sort, np.split(weighted, np.flatnonzero(np.diff(b[weighted]) > _SHELL_GAP) + 1))
    shells = [Shell(float(b[g].mean()), g, unit(gradients.vectors[g])) for g in groups]
    undirected = np.flatnonzero((b >= b0_threshold) & ~has_direction)
    return Scheme(gradients, np.flatnonzero(b < b0_threshold), shells, undirected)


def nominal_b(b: float) -> int:
    """What a protocol would call it; a scanner's values stray by a few percent."""
    step = 50 if b < 500 else 100
    return step * math.floor(b / step + 0.6)


def highest_degree(directions: Floats, most: int = DEGREES[-1]) -> int:
    """The highest degree, up to ``most``, that the directions determine; 0 if not even a tensor."""
    count, units = distinct_directions(directions), unit(directions)
    possible = (d for d in DEGREES[::-1] if d <= most and coefficient_count(d) <= count)
    return next((degree for degree in possible if _is_well_conditioned(units, degree)), 0)


def _is_well_conditioned(units: Floats, degree: int) -> bool:
    """Of the fit of harmonics. It is asked of every scan in a study, so avoids their recurrence."""
    exponents, to_harmonics = _as_polynomials(degree)
    basis = _monomials(units, exponents) @ to_harmonics
    gram = basis.T @ basis
    # The trace bounds the largest eigenvalue, so for any usual scheme Cholesky's method settles it.
    with suppress(np.linalg.LinAlgError):
        np.linalg.cholesky(gram - np.eye(len(gram)) * (gram.trace() / _WORST_CONDITION**2))
        return True
    squares = np.linalg.eigvalsh(gram)
    return bool(squares[-1] <= _WORST_CONDITION**2 * squares[0])


@cache
def _as_polynomials(degree: int) -> tuple[Integers, Floats]:
    """On the sphere, the even harmonics span the monomials whose exponents sum to the degree."""
    pairs = [(x, y) for x in range(degree + 1) for y in range(degree + 1 - x)]
    exponents, points = (
        np.array([(x, y, degree - x - y) for x, y in pairs]).T,
        icosphere(3).vertices,
    )
    return exponents, np.linalg.lstsq(_monomials(points, exponents), parity_basis(points, degree))[
        0
    ]


def _monomials(units: Floats, exponents: Integers) -> Floats:
    powers = np.vander(units.T.ravel(), exponents.max() + 1, increasing=True).reshape(
        3, len(units), -1
    )
    return np.asarray(
        powers[0][:, exponents[0]] * powers[1][:, exponents[1]] * powers[2][:, exponents[2]]
    )


def distinct_directions(directions: Floats) -> int:
    """Repeats and opposites, to within 2 degrees, count once."""
    units = unit(directions)
    first_alike = (np.abs(units @ units.T) > _SAME_DIRECTION).argmax(axis=1)
    return int(np.count_nonzero(first_alike == np.arange(len(units))))


def require_offered(degree: int) -> None:
    """Refuse an odd degree, or one above 12."""
    if degree not in DEGREES:
        raise InputError(f"an ODF's degree is one of {some_of(DEGREES)}, not {degree}.")


def check_degree(directions: Floats, degree: int) -> None:
    """Refuse a degree that is not offered, or that these directions cannot determine."""
    require_offered(degree)
    if degree > (highest := highest_degree(directions)):
        count, needed = distinct_directions(directions), coefficient_count(degree)
        lack = f"only {count}" if count < needed else f"{count} unevenly spread"
        advice = f"Lower the degree to {highest}" if highest else "No ODF can be fitted to it"
        raise InputError(
            f"degree {degree} has {needed} coefficients, but the shell has {lack} distinct "
            f"directions. {advice}."
        )
