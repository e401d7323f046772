"""2D frames in picture files, as microscopes save them."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, ImageSequence

from morphosphere.core.errors import InputError
from morphosphere.core.limits import MAX_VOXELS
from morphosphere.core.volume import Volume
from morphosphere.io.files import reading
from morphosphere.io.images import is_volume, read_image


def read_frames(path: Path, pixel_size: float) -> list[Volume]:
    """A NIfTI slice, or each page of a PNG or TIFF file in grey, with x to the right and y up."""
    if is_volume(path):
        return [read_image(path)]
    with reading(path, "a picture"):
        try:
            picture = Image.open(path)
        except Image.DecompressionBombError as error:
            raise ValueError(error) from error
        with picture:
            if picture.width * picture.height * getattr(picture, "n_frames", 1) > MAX_VOXELS:
                raise InputError(f"has more than the limit of {MAX_VOXELS:,} pixels.")
            upright = map(ImageOps.exif_transpose, ImageSequence.Iterator(picture))
            pages = [np.array(page.convert("F")) for page in upright]
    affine = np.diag([pixel_size, pixel_size, pixel_size, 1.0])
    return [Volume(page[::-1].T[..., None], affine) for page in pages]
