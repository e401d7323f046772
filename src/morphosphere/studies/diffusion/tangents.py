"""Take a cohort's images to tangent scores, holding only a slab of voxels in memory at a time."""

import math
import tempfile
from pathlib import Path

import numpy as np

from morphosphere.core.arrays import Booleans, Floats
from morphosphere.core.errors import InputError, some_of
from morphosphere.core.threads import threaded_map
from morphosphere.core.volume import Volume
from morphosphere.diffusion.tangents import TangentField, tangent_field
from morphosphere.manifolds.manifold import Manifold
from morphosphere.stats.units import OTHER_UNIT
from morphosphere.studies.diffusion.cohort import Alignment, CohortImage
from morphosphere.studies.diffusion.fields import IMAGE_KINDS, log_jacobians, warped
from morphosphere.studies.diffusion.zeros import usual_size

_SLAB_VALUES = 60_000_000
_USUAL_COMPONENTS, _PEOPLE_PER_COMPONENT = 6, 4


def component_count(manifold: Manifold, asked: int | None, people: int) -> int:
    """A quarter of the people, from two to six. More have little power; one has no set sign."""
    if asked is None:
        return min(manifold.dimension, _USUAL_COMPONENTS, max(2, people // _PEOPLE_PER_COMPONENT))
    if not 1 <= asked <= manifold.dimension:
        raise InputError(f"components must be 1 to {manifold.dimension}, not {asked}.")
    return asked


def cohort_tangents(
    alignment: Alignment,
    kind: str,
    manifold: Manifold,
    region: Volume,
    fwhm: float,
    components: int,
    scratch: Path,
) -> TangentField:
    """The field in a mask of the template. Each image's points wait in a file under ``scratch``."""
    members, voxels, size = alignment.members, int(region.values.sum()), math.prod(manifold.shape)
    own_kind = IMAGE_KINDS[kind]
    with tempfile.TemporaryDirectory(dir=scratch) as folder:

        def store(index: int) -> tuple[Booleans, float]:
            image = members[index].read(kind)
            transform = alignment.transform(index)
            if kind == "jacobian":
                inside, values = log_jacobians(image, region, transform, fwhm)
            else:
                inside, values = warped(image, own_kind, region, transform, fwhm, sharp=True)
            points = np.zeros((voxels, *manifold.shape), np.float32)
            points[inside] = own_kind.to_points(values)
            points.tofile(Path(folder, str(index)))
            usual = float(np.median(np.abs(values).max(axis=1))) if len(values) else np.nan
            return inside, usual

        covered, sizes = zip(*threaded_map(store, range(len(members))), strict=True)
        if kind in ("tensor", "scalar"):
            require_one_unit(members, np.array(sizes))
        present = np.array(covered)
        if not present.any(axis=0).all():
            raise InputError("the guides cover voxels that no image does. Mask them alike.")
        step, slabs = max(1, _SLAB_VALUES // (len(members) * size)), []
        for start in range(0, voxels, step):
            own = present[:, start : start + step]
            points = np.empty((*own.shape, *manifold.shape), np.float32)
            for index, row in enumerate(points):
                offset = start * size * points.itemsize
                row.flat = np.fromfile(
                    Path(folder, str(index)), np.float32, row.size, offset=offset
                )
            slabs.append(tangent_field(manifold, points, own, components))
    parts = zip(TangentField._fields, zip(*slabs, strict=True), strict=True)
    joined = (np.concatenate(part, int(name == "scores")) for name, part in parts)
    return TangentField(*joined)


def require_one_unit(members: list[CohortImage], sizes: Floats) -> None:
    """Programs give diffusivities in mm^2/s, um^2/ms or m^2/s, and FA up to 1 or up to 1000."""
    if members[0].has_zeros:  # How much of a map is zero says nothing about its unit.
        sizes = np.array(threaded_map(usual_size, [member.path for member in members]))
    usual = float(np.nanquantile(sizes, 0.5, method="lower"))
    is_odd = (sizes > OTHER_UNIT * usual) | (sizes < usual / OTHER_UNIT)
    if odd := [f"{members[n].name} ({sizes[n]:.2g})" for n in np.flatnonzero(is_odd)]:
        raise InputError(
            f"the images are not in one unit: a usual value is {usual:.2g}, but not in "
            f"{some_of(odd)}. Scale them alike."
        )
