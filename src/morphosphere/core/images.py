"""nibabel's images as our volumes, and where a NIfTI or MGH header puts its voxels."""

from typing import Any, Protocol

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError
from morphosphere.core.volume import Volume

_MM_PER_UNIT = {1: 1000.0, 3: 0.001}  # NIFTI_UNITS_METER and NIFTI_UNITS_MICRON
_FRAME_CODES = range(1, 6)
_CIFTI_INTENTS = range(3000, 3100)


class NibabelImage(Protocol):
    """A NIfTI or MGH image, as ``nibabel.load`` returns it."""

    @property
    def dataobj(self) -> Any:
        """Its values."""

    @property
    def header(self) -> Any:
        """Says where they lie."""

    def update_header(self) -> None:
        """Bring the header into line with the image's affine."""


def as_volume(image: Volume | NibabelImage, *, labels: bool = False) -> Volume:
    """Values become float32 or, for ``labels``, integers. A ``Volume`` is returned as it is.

    Like a file, an image is refused if its header leaves left and right in doubt.
    """
    if isinstance(image, Volume):
        return image
    if not _fields(getattr(image, "header", None)) & {"sform_code", "goodRASFlag"}:
        raise InputError(
            f"a Volume or a NIfTI or MGH image of nibabel is needed, not a {type(image).__name__}. "
            "Read a file with read_image, or give an array its place with Volume(values, affine)."
        )
    image.update_header()
    try:
        affine = placed(header_affine(image.header.copy()))
    except InputError as error:
        raise InputError(f"the image {error}") from None
    stored = np.asarray(image.dataobj)
    values = stored.reshape((*(*stored.shape, 1, 1)[:3], -1), order="F")
    values = values[..., 0] if values.shape[3] == 1 else values
    if labels and (values % 1).any():
        raise InputError("the image is not a label map: it holds values that are not whole.")
    return Volume(values.astype(np.int32 if labels else np.float32), affine)


def header_affine(header: Any) -> Floats:
    """From indices to scanner RAS in mm. Refuses a header that does not give its orientation."""
    is_mgh = "goodRASFlag" in _fields(header)
    return np.array((_mgh_affine if is_mgh else _nifti_affine)(header), float)


def placed(affine: Floats) -> Floats:
    """The same affine, unless it is singular or undefined."""
    axes = affine[:3, :3]
    if not (
        np.isfinite(affine).all() and np.linalg.det(axes) ** 2 > 1e-14 * (axes**2).sum(0).prod()
    ):
        raise InputError("has a singular or undefined affine, so its voxels have no place in mm.")
    return affine


def _fields(header: Any) -> set[str]:
    return set(header.keys()) if hasattr(header, "keys") else set()


def unoriented(lack: str) -> InputError:
    """The error for a header that has this lack."""
    return InputError(
        f"has {lack}, so left cannot be told from right. "
        "Copy the orientation from the image that it was made from."
    )


def _mgh_affine(header: Any) -> Any:
    if header["goodRASFlag"] <= 0:
        raise unoriented("no valid orientation")
    return header.get_affine()


def _nifti_affine(header: Any) -> Any:
    if int(header["intent_code"]) in _CIFTI_INTENTS:
        raise InputError("is a CIFTI file, where an image of voxels is needed.")
    has_sform, has_qform = (int(header[f"{x}form_code"]) in _FRAME_CODES for x in "sq")
    handedness = -1 if header["pixdim"][0] < 0 else 1
    if has_sform:
        affine = header.get_sform()
        if has_qform and np.isfinite(affine).all() and np.linalg.det(affine) * handedness < 0:
            raise InputError(
                "has an sform and a qform that are mirror images, so left and right are in doubt. "
                "Set both to the right one."
            )
    elif has_qform:
        header["pixdim"][:4] = [handedness, *(abs(size) or 1 for size in header["pixdim"][1:4])]
        affine = header.get_qform()
    else:
        raise unoriented("neither an sform nor a qform")
    affine[:3] *= _MM_PER_UNIT.get(int(header["xyzt_units"]) & 7, 1.0)
    return affine
