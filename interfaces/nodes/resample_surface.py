from pathlib import Path
from typing import Annotated

from morphosphere.interfaces.arguments.common import Density, Resampled, Space, Surface, Target


def resample_surface(
    surface: Surface,
    sphere: Annotated[Path, "Its registered sphere."],
    *,
    out_dir: Path,
    density: Density = "41k",
    space: Space = "fsaverage",
    target: Target = None,
) -> Resampled:
    """Give a surface the vertices of fsaverage, fsLR or another sphere. It stays where it is."""
    from morphosphere.core.topology import require_same_faces
    from morphosphere.io import hemisphere, read_surface
    from morphosphere.io.gifti import coordinate_space, write_surface
    from morphosphere.studies.surfaces.resamplers import (
        grid_asked,
        order_reached,
        resampler_between,
    )

    side = hemisphere(surface, sphere, target, ordered=False)
    target = grid_asked(target, space, side)
    mesh, resampler = (
        read_surface(surface, topology="any"),
        resampler_between(sphere, target, density),
    )
    require_same_faces(mesh, resampler.source, str(surface), str(sphere))
    path, frame = out_dir / "resampled.surf.gii", coordinate_space(surface)
    order = order_reached(sphere, target)
    return Resampled(write_surface(path, resampler.surface(mesh), side, space=frame, order=order))
