from pathlib import Path
from typing import Annotated, NamedTuple

from morphosphere.interfaces.arguments.geometry import LENGTH_MM, Length, ManifoldName, PointArray


class Mean(NamedTuple):
    """Of several sets, ``deviation`` and ``residual`` are the largest."""

    mean: Path
    deviations: Path
    covariance: Path | None
    distances: Path | None
    points: int
    deviation: float
    residual: float
    converged: bool
    unique: bool


def frechet_mean(
    points: PointArray,
    *,
    out_dir: Path,
    manifold: ManifoldName,
    weights: Annotated[Path | None, "A weight for each point, as .npy or text."] = None,
    power: Annotated[float, "Power of the distances: 2 for the mean, 1 for the median."] = 2.0,
    length: Length = LENGTH_MM,
) -> Mean:
    """Average points on a manifold. Further leading axes, such as voxels, each get a mean.

    A single set also gets each point's distance and, with enough points, the covariance and the
    Mahalanobis test. `unique` is true if the points lie close enough to have only one mean.
    """
    import contextlib

    from morphosphere.core.errors import InputError
    from morphosphere.io import read_array, write_array, write_table
    from morphosphere.io.files import naming
    from morphosphere.manifolds import covariance, frechet_mean, mahalanobis
    from morphosphere.manifolds.gaussian import member_p
    from morphosphere.studies.points.sets import named_manifold, usable

    array, shares = read_array(points), read_array(weights) if weights else None
    with naming(points):
        space = named_manifold(manifold, array.shape[1:], length)
        centre = usable(frechet_mean(space, array, shares, power=power))
    spread_file = distances = None
    if not centre.deviation.ndim:
        rows = list(range(len(array))) if shares is None else shares.nonzero()[0].tolist()
        columns = {
            "index": rows,
            "distance": space.distance(centre.point, space.checked(array[rows])).tolist(),
        }
        if len(rows) > space.dimension + 1:
            spread = covariance(space, centre.point, array, shares)
            spread_file = write_array(out_dir / "covariance.npy", spread)
            # Points that fill only a part of the manifold have a covariance, but no test.
            with contextlib.suppress(InputError):
                test = mahalanobis(space, centre.point, spread, array[rows])
                is_plain = shares is None and power == 2
                p = member_p(test.squared, space.dimension) if is_plain else test.p
                columns |= {"mahalanobis_squared": test.squared.tolist(), "p": p.tolist()}
        distances = write_table(
            out_dir / "distances.tsv", list(columns), zip(*columns.values(), strict=True)
        )
    return Mean(
        mean=write_array(out_dir / "mean.npy", centre.point),
        deviations=write_array(out_dir / "deviation.npy", centre.deviation),
        covariance=spread_file,
        distances=distances,
        points=len(array),
        deviation=centre.deviation.max(),
        residual=centre.residual.max(),
        converged=bool(centre.converged.all()),
        unique=bool(centre.unique.all()),
    )
