"""Read images of ODFs, tensors and their maps."""

from pathlib import Path
from typing import Any

import numpy as np

from morphosphere.core.errors import InputError
from morphosphere.core.volume import Volume
from morphosphere.diffusion.even_harmonics import degree_of
from morphosphere.diffusion.models import csa_model
from morphosphere.io.files import naming, read_json
from morphosphere.io.images import read_header, read_image

_ABOUT_THE_ODF = ("Description", "ODFType", "Model", "NonNegativeEverywhere")


def read_odfs(path: Path) -> tuple[Volume, dict[str, Any]]:
    """The image, and what a sidecar says of its kind. Refuses one that names another basis."""
    sidecar = path.with_name(path.name.removesuffix(".gz")).with_suffix(".json")
    about = read_json(sidecar) if sidecar.is_file() else {}
    encoding = about.get("OrientationEncoding") or {}
    basis, axes = (
        encoding.get("SphericalHarmonicBasis", "MRtrix3"),
        encoding.get("Reference", "xyz"),
    )
    with naming(path):
        if str(basis).lower() not in ("mrtrix3", "tournier07") or axes != "xyz":
            raise InputError(
                f"is in the basis {basis} and axes {axes}, by its sidecar, where MRtrix3 and world "
                "axes (xyz) are needed."
            )
        image = _finite(read_image(path, channels=True))
        degree_of(image.values)
    return image, {key: about[key] for key in _ABOUT_THE_ODF if key in about}


def read_evened_odfs(path: Path) -> Volume:
    """Our own diffusion ODFs lose the imprint of their gradient directions; others are kept."""
    image, notes = read_odfs(path)[0], read_header(path, channels=True).notes
    if notes.get("Model") != "csa":
        return image
    model = csa_model(np.array(notes["Vectors"]), degree_of(image.values), notes["Regularisation"])
    mask = image.support()
    return mask.filled(image.within(mask) @ model.evening().astype(np.float32))


def read_tensors(path: Path) -> Volume:
    image = _finite(read_image(path, channels=True))
    if (count := image.values.shape[3]) != 6:
        raise InputError(f"{path} has {count} volume(s); a tensor has xx, yy, zz, xy, xz and yz.")
    if (image.values[..., :3] < 0).any(axis=3).sum() > 0.2 * image.values.any(axis=3).sum():
        raise InputError(
            f"{path} is not in MRtrix's order xx, yy, zz, xy, xz, yz: its first three volumes are "
            "often negative. FSL and ANTs use other orders."
        )
    return image


def read_scalars(path: Path) -> Volume:
    """With an axis for its one channel."""
    image = read_image(path)
    return _finite(Volume(image.values[..., None], image.affine))


def _finite(image: Volume) -> Volume:
    """Other programs mark the background with NaN."""
    image.values[~np.isfinite(image.values).all(axis=3)] = 0
    return image
