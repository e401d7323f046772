"""Pictures of slices, to check a registration or a mosaic by eye."""

from pathlib import Path

import numpy as np
from PIL import Image

from morphosphere.core.arrays import Floats
from morphosphere.core.volume import Volume

_PANEL_PIXELS = 480


def draw_overlay(path: Path, fixed: Volume, registered: Volume) -> Path:
    """Central cuts, the fixed image in magenta and the other in green: grey where they agree."""
    fixed, registered = fixed.upright(), registered.upright()
    extent, panels = fixed.voxel_size * fixed.grid, []
    for axis in [fixed.grid.index(1)] if 1 in fixed.grid else range(3):
        cuts = [image.values.take(image.grid[axis] // 2, axis) for image in (fixed, registered)]
        red, green = (_grey_levels(np.rot90(cut)) for cut in cuts)
        width, height = np.ceil(np.delete(extent, axis) * _PANEL_PIXELS / extent.max()).astype(int)
        panel = Image.fromarray(np.dstack([red, green, red]))
        panels.append(panel.resize((width, height), Image.Resampling.BILINEAR))
    sheet, left = Image.new("RGB", (sum(p.width for p in panels), max(p.height for p in panels))), 0
    for panel in panels:
        sheet.paste(panel, (left, (sheet.height - panel.height) // 2))
        left += panel.width
    sheet.save(path)
    return path


def draw_slice(path: Path, image: Volume) -> Path:
    """One pixel for each voxel."""
    Image.fromarray(_grey_levels(np.rot90(image.upright().values.squeeze()))).save(path)
    return path


def _grey_levels(values: Floats) -> np.ndarray:
    values = np.nan_to_num(values, posinf=0, neginf=0)
    low, high = np.percentile(values, [0.2, 99.8])
    return np.asarray(255 * ((values - low) / (high - low or 1)).clip(0, 1), np.uint8)
