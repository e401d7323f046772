import numpy as np
from scipy import ndimage

from morphosphere.core import Volume
from morphosphere.io import write_image

EXAMPLES = {
    "image_register": {"fixed": "@blobs0", "moving": "@blobs1", "model": "affine"},
}


def write_inputs(folder):
    found, rng = {}, np.random.default_rng(0)
    blobs = ndimage.gaussian_filter(rng.normal(size=(28, 28, 28)), 2)
    for index in range(3):
        part = Volume(blobs[2 * index :, index:][:22, :22], np.eye(4))
        found[f"blobs{index}"] = write_image(folder / f"blobs{index}.nii.gz", part)
    return found
