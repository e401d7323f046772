"""Pictures of slices, to check a registration or a mosaic by eye."""

from pathlib import Path

import numpy as np
from PIL import Image

from morphosphere.core.volume import Volume
from morphosphere.plotting.slices import slice_tile, slice_title, tiled, windowed

_PANEL_PIXELS = 480


def draw_overlay(path: Path, fixed: Volume, registered: Volume) -> Path:
    """Central cuts, the fixed image in magenta and the other in green: grey where they agree."""
    fixed, registered = fixed.upright(), registered.upright()
    centre, tiles = np.array(fixed.grid) // 2, []
    for axis in [fixed.grid.index(1)] if 1 in fixed.grid else range(3):
        cuts = (np.moveaxis(one.values, axis, 0)[centre[axis]] for one in (fixed, registered))
        red, green = map(windowed, cuts)
        rgb, title = np.dstack([red, green, red]), slice_title(fixed.affine, axis, centre)
        tiles.append(slice_tile(rgb, fixed.voxel_size, axis, title, _PANEL_PIXELS))
    tiled(tiles, 3).save(path, compress_level=2)
    return path


def draw_slice(path: Path, image: Volume) -> Path:
    """One pixel for each voxel."""
    greys = windowed(np.rot90(image.upright().values.squeeze()))
    Image.fromarray((255 * greys).astype(np.uint8)).save(path)
    return path
