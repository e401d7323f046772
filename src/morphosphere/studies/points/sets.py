"""Arrays and tables of points on a manifold that the command line names."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import ConvergenceError, InputError
from morphosphere.io.arrays import write_array
from morphosphere.io.tables import write_table
from morphosphere.manifolds.centres import Centre, frechet_mean
from morphosphere.manifolds.kendall import KendallShapes
from morphosphere.manifolds.manifold import Euclidean, Manifold, OffManifoldError
from morphosphere.manifolds.product import Product, RigidMotions
from morphosphere.manifolds.rotations import Rotations
from morphosphere.manifolds.spd import SPD, LogEuclidean
from morphosphere.manifolds.sphere import Sphere

MAX_PARTS = 500
_USABLE_RESIDUAL = 1e-5


def named_manifold(name: str, shape: Sequence[int], length: float) -> Manifold:
    """The manifold whose points are the last axes of ``shape``."""
    axes = 1 if name in ("sphere", "euclidean") else 2
    if len(shape) < axes:
        kind = "a vector" if axes == 1 else "a matrix"
        raise InputError(
            f"a point of {name} is {kind}, but each point here has shape {tuple(shape)}."
        )
    if name == "kendall":
        return KendallShapes(*shape[-2:])
    if name in ("so2", "so3"):
        return Rotations(int(name[-1]))
    if name in ("se2", "se3"):
        return RigidMotions(int(name[-1]), length)
    if name in ("spd", "log-euclidean"):
        return (SPD if name == "spd" else LogEuclidean)(shape[-1])
    return (Sphere if name == "sphere" else Euclidean)(shape[-1])


def usable(centre: Centre) -> Centre:
    """Rounding may keep ill-conditioned points from the tolerance; a real failure is an error."""
    if not (centre.residual <= _USABLE_RESIDUAL * np.maximum(1, centre.deviation)).all():
        raise ConvergenceError(
            f"the mean did not settle: a step of {centre.residual.max():.2g} was left. "
            "The points may be nearly singular, or spread over the whole manifold."
        )
    return centre


@dataclass(frozen=True, eq=False)
class Sample:
    """Checked points (n, *parts, *part.shape). A point of several parts lies on their product."""

    part: Manifold
    stored: Floats

    @classmethod
    def of(cls, name: str, array: Floats, length: float) -> "Sample":
        """Check an array against the manifold of that name."""
        part = named_manifold(name, array.shape[1:], length)
        if (parts := math.prod(part.batch_shape(array)[1:])) > MAX_PARTS:
            raise InputError(f"each point has {parts:,} parts; the limit is {MAX_PARTS}.")
        return cls(part, part.checked(array))

    @property
    def parts(self) -> int:
        """How many each point has."""
        return math.prod(self.part.batch_shape(self.stored)[1:])

    @cached_property
    def manifold(self) -> Manifold:
        """That of whole points."""
        return self.part if self.parts == 1 else Product([self.part] * self.parts)

    @property
    def points(self) -> Floats:
        """(n, *manifold.shape)."""
        return self.stored.reshape(-1, *self.manifold.shape)

    def as_stored(self, arrays: Floats) -> Floats:
        """Points or tangent vectors of ``manifold``, in the shape of the input."""
        return arrays.reshape(*self.manifold.batch_shape(arrays), *self.stored.shape[1:])

    def mean(self, weights: Floats | None = None) -> Centre:
        """The Fréchet mean, or an error if it does not settle."""
        return usable(frechet_mean(self.manifold, self.points, weights))

    def group_means(self, groups: Sequence[Sequence[int]]) -> Floats:
        """The mean of each group of rows."""
        means = np.empty((len(groups), *self.manifold.shape))
        for size in {len(group) for group in groups}:
            alike = [index for index, group in enumerate(groups) if len(group) == size]
            rows = np.transpose([groups[index] for index in alike])
            means[alike] = usable(frechet_mean(self.manifold, self.points[rows])).point
        return means

    def coordinate_names(self) -> list[tuple[int, str, float]]:
        """Each coordinate's part, name, and factor to its unit; none if the axes mean nothing."""
        own = _coordinate_names(self.part)
        return [(part + 1, name, factor) for part in range(self.parts) for name, factor in own]


def _coordinate_names(part: Manifold) -> list[tuple[str, float]]:
    if isinstance(part, RigidMotions):
        shifts = [(f"shift_{axis}_mm", part.length) for axis in "xyz"[: part.size]]
        return _coordinate_names(part.factors[0]) + shifts
    if isinstance(part, Rotations):
        return [(f"turn_{axis}_degrees", math.degrees(1)) for axis in "xyz"[-part.dimension :]]
    if isinstance(part, SPD | LogEuclidean):
        entries = zip(*np.triu_indices(part.size), strict=True)
        return [(f"log_{i + 1}_{j + 1}", 1 if i == j else math.sqrt(0.5)) for i, j in entries]
    if isinstance(part, Euclidean):
        return [(f"value_{index + 1}", 1) for index in range(part.size)]
    return []


@contextmanager
def points_named(names: Sequence[str]) -> Iterator[None]:
    """Call a point that is off the manifold by its name, in place of its index."""
    try:
        yield
    except OffManifoldError as error:
        part = f", part {error.index[1] + 1}," if error.index[1:] else ""
        raise InputError(f"{names[error.index[0]]}{part} {error.fault}.") from None


def write_left_out(out_dir: Path, reasons: dict[str, str]) -> Path:
    """left_out.tsv, in order of name."""
    return write_table(out_dir / "left_out.tsv", ["who", "why"], sorted(reasons.items()))


def write_points(
    out_dir: Path,
    points: Floats,
    visits: Sequence[tuple[str, str]],
    cells: Mapping[str, Sequence[object]],
) -> Path:
    """points.npy, and the table that says whose each point is."""
    people, sessions = zip(*visits, strict=True)
    columns: dict[str, Sequence[object]] = {"participant_id": people}
    columns |= {"session_id": [session or None for session in sessions]} if any(sessions) else {}
    columns["path"] = [write_array(out_dir / "points.npy", points).name] * len(points)
    columns["index"] = range(len(points))
    columns |= {name: own for name, own in cells.items() if name.casefold() not in columns}
    return write_table(out_dir / "points.tsv", list(columns), zip(*columns.values(), strict=True))
