from pathlib import Path
from typing import NamedTuple

from morphosphere.interfaces.arguments import geometry


class Modes(NamedTuple):
    """``explained`` is the modes' share of the variance."""

    mean: Path
    modes: Path
    variances: Path
    scores: Path
    explained: float
    converged: bool


def manifold_pca(
    points: geometry.PointArray,
    *,
    out_dir: Path,
    manifold: geometry.ManifoldName,
    modes: geometry.ModeCount = None,
    method: geometry.ModeMethod = "tangent",
    length: geometry.Length = geometry.LENGTH_MM,
) -> Modes:
    """Find the modes of variation of points on a manifold.

    modes.npy holds unit tangent vectors at the mean. Further leading axes are parts of one point.
    """
    import numpy as np

    from morphosphere.io import read_array, write_array, write_table
    from morphosphere.io.files import naming
    from morphosphere.studies.points.modes import fit_modes, write_variances
    from morphosphere.studies.points.sets import Sample

    with naming(points):
        sample = Sample.of(manifold, read_array(points), length)
        model = fit_modes(sample.manifold, sample.points, method, modes)
    scores = model.transform(sample.points)
    header = ["index", *(f"mode_{number + 1}" for number in range(scores.shape[1]))]
    rows = ([index, *row] for index, row in enumerate(scores.tolist()))
    tangents = sample.manifold.tangent(model.mean_, model.components_)
    return Modes(
        mean=write_array(out_dir / "mean.npy", sample.as_stored(model.mean_)),
        modes=write_array(out_dir / "modes.npy", sample.as_stored(tangents)),
        variances=write_variances(out_dir / "variances.tsv", model),
        scores=write_table(out_dir / "scores.tsv", header, rows),
        explained=np.sum(model.explained_variance_ratio_),
        converged=model.converged_,
    )
