from pathlib import Path
from typing import Annotated, NamedTuple

from morphosphere.interfaces.arguments.common import Density, Surface, Target


class ResampledSurface(NamedTuple):
    resampled: Path


def resample_surface(
    surface: Surface,
    sphere: Annotated[Path, "Its registered sphere."],
    *,
    out_dir: Path,
    density: Density = "41k",
    target: Target = None,
) -> ResampledSurface:
    """Give a surface the vertices of fsaverage, or of another sphere. It stays where it is."""
    from morphosphere.core.topology import require_same_faces
    from morphosphere.io.gifti import write_surface
    from morphosphere.io.surfaces import hemisphere, read_surface
    from morphosphere.studies.surfaces.resamplers import resampler_between

    side = hemisphere(surface, sphere, target)
    mesh, resampler = (
        read_surface(surface, topology="any"),
        resampler_between(sphere, target, density),
    )
    require_same_faces(mesh, resampler.source, str(surface), str(sphere))
    return ResampledSurface(
        write_surface(out_dir / "resampled.surf.gii", resampler.surface(mesh), side)
    )
