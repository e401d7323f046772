"""The signals of pure tissues, and their mean over scans."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from morphosphere.core.arrays import Floats, Integers

TISSUE_NAMES = {"wm": "white matter", "gm": "grey matter", "csf": "CSF"}


@dataclass(frozen=True, eq=False)
class Responses:
    """As in MRtrix, with a row for each of ``b``, which starts with 0.

    ``fibre`` (shells, terms) has the coefficients of Y_00, Y_20... of a fibre along z; its first
    may be NaN, for unknown. ``isotropic`` has those of Y_00 (shells,) for "gm" and "csf", if any.
    """

    b: Floats
    fibre: Floats
    isotropic: dict[str, Floats] = field(default_factory=dict)

    @classmethod
    def of_shell(cls, b: float, fibre: Floats, level: float = math.nan) -> Self:
        """A fibre's coefficients (terms,) in one shell, and perhaps its first one at b = 0."""
        return cls(np.array([0, b]), np.array([np.pad([level], (0, len(fibre) - 1)), fibre]))

    @property
    def level(self) -> float:
        """The fibre's first coefficient at b = 0, which carries the scanner's units."""
        return float(self.fibre[0, 0])

    @property
    def digest(self) -> str:
        """The same for the same coefficients, whatever a scan's exact b-values."""
        values = np.concatenate([self.fibre[1:].ravel(), *self.isotropic.values()], dtype="<f4")
        return hashlib.sha256(values.tobytes()).hexdigest()[:16]

    @property
    def means(self) -> dict[str, Floats]:
        """Each tissue's signal (shells,), averaged over directions."""
        firsts = {"wm": self.fibre[:, 0]} | self.isotropic
        return {name: first / math.sqrt(4 * math.pi) for name, first in firsts.items()}

    def profiles(self, degrees: Floats) -> Floats:
        """The fibre's signal (shells, n) at angles from its axis."""
        return self.fibre @ zonal_basis(np.cos(np.radians(degrees)), self.fibre.shape[1]).T

    def scaled(self, factor: float) -> Self:
        """In other units."""
        isotropic = {name: factor * values for name, values in self.isotropic.items()}
        return type(self)(self.b, factor * self.fibre, isotropic)

    def unlikeness(self, other: "Responses") -> float:
        """The RMS difference of the fibres' shapes, as a share, in the shell where it is most."""
        terms = min(self.fibre.shape[1], other.fibre.shape[1])
        own, theirs = (r.fibre[1:, :terms] / r.fibre[1:, :1] for r in (self, other))
        return float((np.linalg.norm(own - theirs, axis=1) / np.linalg.norm(own, axis=1)).max())


class EstimatedResponses(NamedTuple):
    """``voxels`` has the indices of those that gave each tissue's response."""

    responses: Responses
    voxels: dict[str, Integers]


def zonal_basis(cosines: Floats, terms: int) -> Floats:
    """Y_00, Y_20... (n, terms) at the cosines of angles from z."""
    degrees = 2 * np.arange(terms)
    legendre = np.polynomial.legendre.legvander(cosines, degrees[-1])[:, degrees]
    return np.asarray(legendre * np.sqrt((2 * degrees + 1) / (4 * math.pi)))


def mean_responses(scans: Sequence[Responses], *, median: bool = False) -> Responses:
    """Of scans with the same shells. Each counts alike, whatever its units and its place in line.

    The result has the geometric mean of their levels.
    """

    def middle(values: list[Floats]) -> Floats:
        ordered = np.sort(values, axis=0)
        return np.asarray(np.median(ordered, axis=0) if median else ordered.mean(axis=0))

    units = [scan.scaled(1 / scan.level) for scan in scans]
    isotropic = {name: middle([u.isotropic[name] for u in units]) for name in units[0].isotropic}
    mean = Responses(middle([u.b for u in units]), middle([u.fibre for u in units]), isotropic)
    return mean.scaled(float(np.exp(middle([np.log([scan.level]) for scan in scans])[0])))
