from pathlib import Path
from typing import Annotated, NamedTuple


class RecoveredSurface(NamedTuple):
    """If the surface ``was_smoothed`` in no such way, it is left as it is."""

    surface: Path
    was_smoothed: bool
    area_mm2: float
    area_gain: float
    residual: float


def unsmooth(
    surface: Annotated[Path, "FreeSurfer's smoothwm, as it is or as fMRIPrep wrote it."],
    *,
    out_dir: Path,
    averages: Annotated[int, "Rounds of mris_smooth; recon-all takes 3."] = 3,
) -> RecoveredSurface:
    """Recover the white surface from smoothwm, which has lost a twelfth of its area."""
    from morphosphere.core.errors import InputError
    from morphosphere.io import hemisphere, read_surface, vertex_order, write_surface
    from morphosphere.io.gifti import coordinate_space
    from morphosphere.surface import unsmoothing

    if not 1 <= averages <= 10:
        raise InputError(f"averages must be 1 to 10, not {averages}.")
    mesh = read_surface(surface)
    found = unsmoothing.unsmooth(mesh, averages)
    side, space, order = hemisphere(surface), coordinate_space(surface), vertex_order(surface)
    path = write_surface(out_dir / "white.surf.gii", found.surface, side, space=space, order=order)
    area = found.surface.face_areas.sum()
    gain = area / mesh.face_areas.sum() - 1
    return RecoveredSurface(path, found.was_smoothed, area, gain, found.residual)
