"""The part of a scan that a model works on."""

from dataclasses import dataclass

import numpy as np

from morphosphere.core.arrays import Booleans, Floats, Integers
from morphosphere.segmentation.rasters import Grid, Raster, affine_of, moved, rotation_of
from morphosphere.segmentation.template import MeanImage, standardised

_LIKE_SPACING = 1.2
_LIKE_AXES = np.cos(np.radians(25))


@dataclass(frozen=True, eq=False)
class View:
    """Standardised intensities, which are 0 where not ``seen``, and the template's pose."""

    image: Floats
    seen: Booleans
    grid: Grid
    pose: Floats

    @property
    def in_template(self) -> Grid:
        """The view's grid, placed in the template's mm."""
        return self.grid.posed(np.linalg.inv(self.pose))

    def within(self, template_mask: Raster) -> Booleans:
        """Which of the voxels that were seen lie in a mask of the template."""
        return self.seen & _carried(template_mask, self.in_template)

    def regions(self, of_scan: Raster) -> Integers:
        """A scan's region indices on the view's grid, by nearest neighbour."""
        return of_scan.on(self.grid, 0, "NearestNeighbor")


def view_of(scan: Raster, template: MeanImage, pose: Floats) -> View:
    """On the scan's own voxels if they are like the training scans': interpolating costs detail."""
    box = scan.box_around(moved(pose, template.corners))
    scan = scan.cropped(box)
    directions = scan.affine[:-1, :-1] / scan.grid.spacing
    turn = rotation_of(pose[:-1, :-1])
    like_axes = np.einsum("ij,ij->j", directions, turn).min() >= _LIKE_AXES
    like_spacing = np.abs(np.log(scan.grid.spacing / template.spacing)) < np.log(_LIKE_SPACING)
    if like_axes and like_spacing.all():
        grid, values = scan.grid, scan.values
    else:
        frame = affine_of(directions if like_axes else turn, scan.affine[:-1, -1])
        corners = moved(np.linalg.solve(frame, pose), template.corners)
        spacing = np.where(like_axes & like_spacing, scan.grid.spacing, template.spacing)
        corners = np.round(corners / spacing) * spacing
        grid = Grid.around(corners, spacing).posed(frame)
        values = scan.blurred_for(spacing if like_axes else float(spacing.min())).on(grid)
    in_template = grid.posed(np.linalg.inv(pose))
    near = _carried(Raster(template.neighbourhood, template.affine), in_template)
    image = standardised(values, near)
    seen = np.isfinite(image) & _carried(Raster(template.support, template.affine), in_template)
    return View(np.ascontiguousarray(np.where(seen, image, 0)), seen, grid, pose)


def _carried(mask: Raster, grid: Grid) -> Booleans:
    return Raster(mask.values.view(np.uint8), mask.affine).on(grid, 0, "NearestNeighbor") > 0
