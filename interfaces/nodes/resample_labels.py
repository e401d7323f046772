from pathlib import Path
from typing import Annotated

from morphosphere.interfaces.arguments.common import Density, Resampled, Space, Target, ToNative


def resample_labels(
    labels: Annotated[Path, "Parcellation: .annot, .label.gii or .dlabel.nii."],
    sphere: Annotated[Path, "The subject's registered sphere."],
    *,
    out_dir: Path,
    density: Density = "41k",
    space: Space = "fsaverage",
    target: Target = None,
    to_native: ToNative = False,
) -> Resampled:
    """Carry a parcellation or mask to fsaverage or fsLR, or back."""
    from morphosphere.core.labels import Labels
    from morphosphere.io import hemisphere, read_labels, vertex_order, write_labels
    from morphosphere.studies.surfaces.resamplers import (
        grid_asked,
        grid_of,
        order_reached,
        resampler_between,
    )

    side, grid = hemisphere(labels, sphere, target, ordered=False), str(density)
    if to_native and not target:
        target, grid = grid_of(labels, len(read_labels(labels, hemi=side).keys), side)
    else:
        target = grid_asked(target, space, side)
    vertex_order(labels, target if to_native else sphere)
    resampler = resampler_between(sphere, target, grid, backwards=to_native)
    given = read_labels(labels, resampler.source.n_vertices, side)
    carried = Labels(resampler.labels(given.keys), given.regions)
    order = order_reached(sphere, target, backwards=to_native)
    return Resampled(write_labels(out_dir / "resampled.label.gii", carried, side, order=order))
