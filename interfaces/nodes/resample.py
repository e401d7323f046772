from pathlib import Path
from typing import Annotated

from morphosphere.interfaces.arguments.common import (
    Amount,
    Density,
    Mask,
    Resampled,
    Space,
    Target,
    ToNative,
    Values,
)


def resample(
    values: Values,
    sphere: Annotated[Path, "The subject's registered sphere."],
    *,
    out_dir: Path,
    density: Density = "41k",
    space: Space = "fsaverage",
    target: Target = None,
    to_native: ToNative = False,
    areas: Annotated[Path | None, "Vertex areas from `area`, to weight the means."] = None,
    mask: Mask = None,
    amount: Amount = False,
) -> Resampled:
    """Resample a map to fsaverage, in FreeSurfer's vertex order, or to fsLR, or back."""
    from morphosphere.io import hemisphere, read_map, read_single_map, vertex_order, write_map
    from morphosphere.studies.surfaces.masked_maps import read_masked
    from morphosphere.studies.surfaces.resamplers import (
        grid_asked,
        grid_of,
        order_reached,
        resampler_between,
    )

    side, grid = hemisphere(values, sphere, areas, mask, target, ordered=False), str(density)
    if to_native and not target:
        target, grid = grid_of(values, len(read_map(values, hemi=side)), side)
    else:
        target = grid_asked(target, space, side)
    vertex_order(values, areas, mask, target if to_native else sphere)
    resampler = resampler_between(sphere, target, grid, backwards=to_native)
    data = read_masked(values, resampler.source, mask, side)
    weights = read_single_map(areas, len(data), side) if areas else None
    result = resampler.amounts(data) if amount else resampler.values(data, weights)
    order = order_reached(sphere, target, backwards=to_native)
    return Resampled(write_map(out_dir / "resampled.shape.gii", result, side, order=order))
