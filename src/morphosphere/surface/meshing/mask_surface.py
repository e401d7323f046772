"""Mesh a mask: repair its topology, then smooth its boundary."""

from dataclasses import dataclass

import numpy as np

from morphosphere.core.arrays import Booleans, Floats, Integers
from morphosphere.core.errors import InputError
from morphosphere.core.mesh import Mesh
from morphosphere.core.volume import Volume
from morphosphere.surface.meshing.boundary import distance_to_boundary
from morphosphere.surface.meshing.cubic_voxels import nearly_cubic
from morphosphere.surface.meshing.repair import MARGIN, Repair, repair_topology
from morphosphere.surface.meshing.smoothing import with_volume, without_stairs
from morphosphere.surface.meshing.triangles import voxel_faces
from morphosphere.surface.meshing.voxels import standardised

MAX_CHANGE = 0.1


@dataclass(frozen=True, eq=False)
class MaskSurface:
    """A mesh, the cropped mask that it was made from, and the repair on that same grid."""

    mesh: Mesh
    voxels: Volume
    repair: Repair
    added: float
    removed: float

    @property
    def changes(self) -> Integers:
        """1 where repair added a voxel, 2 where it removed one, and 0 elsewhere."""
        before, after = self.voxels.values, self.repair.ball.values
        return np.select([after & ~before, before & ~after], [1, 2]).astype(np.uint8)

    @property
    def mean_distance(self) -> float:
        """From the surface to the faces of the unrepaired mask, in mm, weighted by area."""
        distances = distance_to_boundary(self.mesh.vertices, self.voxels)
        return float(np.average(distances, weights=self.mesh.vertex_areas))


def mask_surface(mask: Booleans, affine: Floats, *, max_change: float = MAX_CHANGE) -> MaskSurface:
    """A smooth outward surface of genus 0, in mm, that encloses the repaired mask's volume.

    Refuses if repair adds and removes more than the share ``max_change`` of the mask's volume.
    """
    if not max_change >= 0:
        raise InputError(f"max_change must be a share of the volume, 0 or more, not {max_change}.")
    voxels = standardised(Volume(np.asarray(mask, bool), np.asarray(affine, float)), MARGIN)
    repair = repair_topology(voxels)
    added = voxels.with_values(repair.ball.values & ~voxels.values).enclosed
    removed = voxels.with_values(voxels.values & ~repair.ball.values).enclosed
    if (change := (added + removed) / voxels.enclosed) > max_change:
        raise InputError(
            f"repairing the topology (handles: {repair.handles}, cavities: {repair.cavities}, "
            f"islands: {repair.islands}) would add {added:,.1f} and remove {removed:,.1f} mm^3, "
            f"which is {change:.1%} of the structure's {voxels.enclosed:,.1f} mm^3; the limit is "
            f"{max_change:.1%}. Check that this is one solid structure, or raise max_change."
        )
    mesh = with_volume(without_stairs(voxel_faces(nearly_cubic(repair.ball))), repair.ball.enclosed)
    return MaskSurface(mesh, voxels, repair, added, removed)
