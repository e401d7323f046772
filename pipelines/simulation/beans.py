"""Bodies shaped somewhat like a hippocampus, as label maps and as scans."""

from collections.abc import Callable, Mapping
from pathlib import Path

import nibabel
import numpy as np
from nibabel.affines import apply_affine, from_matvec

from morphosphere.core.arrays import Booleans, Floats
from morphosphere.core.volume import Volume
from morphosphere.io.files import replacing

Body = Callable[[Floats], Booleans]
BEAN_CENTRE = np.array([-15.0, 0.0, 0.0])
BUMP_HEIGHT = 3.6
_ASEG_GRID = (56, 28, 40)
_ASEG_AFFINE = np.array([[-1, 0, 0, 28], [0, 0, 1, -20], [0, -1, 0, 14], [0, 0, 0, 1.0]])


def voxel_centres(grid: tuple[int, ...], affine: Floats) -> Floats:
    """The position of each voxel of the label image, in mm."""
    return np.asarray(apply_affine(affine, np.moveaxis(np.indices(grid), 0, -1)))


def bean(scale: float = 1.0, bump: float = 0.0, side: int = 1) -> Body:
    """A test of positions (..., 3) for a bent, twisted, tapering body 15 mm from the midline.

    ``bump`` is the radius of a ball on top of it. ``side`` is 1 for the left, and -1 for the right.
    """

    def inside(points: Floats) -> Booleans:
        x, y, z = np.moveaxis((points * [side, 1, 1] - BEAN_CENTRE) / scale, -1, 0)
        x, z = x - 0.03 * y**2, z - 0.0015 * y**3
        body = (x / (5 + 0.12 * y)) ** 2 + (y / 13) ** 2 + (z / (BUMP_HEIGHT + 0.1 * y)) ** 2 < 1
        return np.asarray(body | (x**2 + y**2 + (z - BUMP_HEIGHT) ** 2 < bump**2))

    return inside


def uneven(body: Body, generator: np.random.Generator) -> Body:
    """One person's version of a body: bent by a few long waves, of about 0.3 mm in all."""
    waves, sizes = generator.normal(0, 0.15, (3, 12)), generator.normal(0, 0.12, (12, 3))
    phases = generator.uniform(0, 2 * np.pi, 12)
    return lambda points: body(points + np.sin(points @ waves + phases) @ sizes)


def write_label_image(path: Path, bodies: Mapping[int, Body]) -> Path:
    """A 1 mm label map, stored in LIA order as FreeSurfer's are."""
    points = voxel_centres(_ASEG_GRID, _ASEG_AFFINE)
    labels = sum(number * inside(points) for number, inside in bodies.items())
    with replacing(path) as temporary:
        nibabel.save(nibabel.Nifti1Image(np.asarray(labels, np.int32), _ASEG_AFFINE), temporary)
    return path


def bean_scan(
    generator: np.random.Generator,
    grid: tuple[int, ...],
    affine: Floats | None = None,
    numbers: tuple[int, int] = (1, 2),
    *,
    varied: bool = False,
) -> tuple[Volume, Volume]:
    """A scan and its labels: a bean's front and back, of one brightness, among other blobs.

    Each scan has its own size, place, units and noise; if ``varied``, its own shape too.
    """
    if affine is None:
        affine = from_matvec(np.eye(3), [-14, 0, 0] - (np.array(grid) - 1) / 2)
    scale, shift = generator.normal(1, 0.04), generator.normal(0, 1, 3) * (np.array(grid) > 1)
    points = voxel_centres(grid, affine) - shift
    body = (uneven(bean(scale), generator) if varied else bean(scale))(points)
    x, y, z = np.moveaxis(points, -1, 0)
    bright = np.hypot(x + 6, y + 2) < 3
    dark = (x + 22) ** 2 + (y - 8) ** 2 + z**2 < 14
    image = 100 + 60 * body + (120 * bright - 70 * dark) * ~body + generator.normal(0, 10, grid)
    labels = (body * np.where(y > 0, *numbers)).astype(np.int16)
    image = (image * 10 ** generator.uniform(-2, 3)).astype(np.float32)
    return Volume(image, affine), Volume(labels, affine)
