"""Transforms in the files of ITK and ANTs, which QSIPrep and fMRIPrep write.

ITK's points are LPS; ours are RAS. A file maps points of the fixed image to the moving image, so
``from-T1w_to-MNI_mode-image_xfm.h5``, which moves *images* to MNI, takes MNI *points* to T1w.
"""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
import SimpleITK as sitk  # noqa: N813

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError
from morphosphere.core.volume import Volume
from morphosphere.io.files import reading
from morphosphere.io.images import read_header, read_image
from morphosphere.io.itk_checks import require_whole_transform
from morphosphere.io.warp_fields import Content, field_content, read_ras_field

_FLIP = np.array([-1.0, -1.0, 1.0])
_FINEST_MM = 2**-10
_KIND = "an ITK transform"
# ITK's build of HDF5 is not thread-safe, and ITK tries it on files of other formats too.
_FILE_ACCESS = threading.Lock()


def read_transform(*paths: Path | str) -> Callable[[Floats], Floats]:
    """A function from RAS points (..., 3) of the fixed space to those of the moving space.

    It reads affine files (.mat, .txt, .tfm), NIfTI displacement fields and composite .h5 files.
    Points pass through several files in the order given, which is the order of ``-t`` options in
    antsApplyTransforms: the warp, then the affine. Outside its grid, a field moves nothing.
    The fields of SPM and NiftyReg are read too; outside their grid, their affine part goes on.
    """
    transforms = [_read(Path(path)) for path in paths]

    def mapped(points: Floats) -> Floats:
        places = np.reshape(points, (-1, 3)) * _FLIP
        for transform in transforms if len(places) else []:
            places = _applied(transform, places)
        return np.reshape(places * _FLIP, np.shape(points))

    return mapped


def read_affine(path: Path | str) -> Floats:
    """The matrix (4, 4) of a linear transform, from fixed to moving RAS points."""
    if not (transform := _read(Path(path))).IsLinear():
        raise InputError(
            f"{path} holds a deformation, where a rigid or affine transform is needed."
        )
    origin, *axes = _applied(transform, np.vstack([np.zeros(3), np.diag(_FLIP)])) * _FLIP
    return np.vstack([np.column_stack([*(axes - origin), origin]), [0, 0, 0, 1]])


def write_affine(path: Path | str, matrix: Floats) -> Path:
    """Write a matrix from fixed to moving RAS points. The suffix picks .txt, .mat or .h5."""
    path = Path(path)
    transform = _linear(matrix)
    with _FILE_ACCESS:
        sitk.WriteTransform(transform, str(path))
    return path


def write_displacements(path: Path, field: Volume) -> Path:
    """Write RAS displacements (i, j, k, 3), on a grid with square axes, as ANTs writes a warp."""
    # The digits that this drops mean nothing, and would take most of the time and space.
    vectors = np.rint(field.values * np.float32(_FLIP / _FINEST_MM)) * np.float32(_FINEST_MM)
    image = nibabel.Nifti1Image(vectors.astype(np.float32)[:, :, :, None], field.affine)
    image.set_sform(field.affine, "scanner")
    image.set_qform(field.affine, "scanner")
    image.header.set_xyzt_units("mm")
    image.header.set_intent("vector")
    image.to_filename(path)
    return path


def read_displacements(path: Path) -> Volume:
    """What ``write_displacements`` was given."""
    field = read_image(path, channels=True)
    if field.values.shape[3] != 3:
        raise InputError(f"{path} is not a field of displacements.")
    return field.with_values(field.values * np.float32(_FLIP))


def _linear(matrix: Floats) -> Any:
    linear, shift = matrix[:3, :3] * np.outer(_FLIP, _FLIP), matrix[:3, 3] * _FLIP
    return sitk.AffineTransform(linear.ravel().tolist(), shift.tolist())


def _read(path: Path) -> Any:
    with _FILE_ACCESS, reading(path, _KIND, text=True):
        try:
            transform = _field(path) if ".nii" in path.suffixes[-2:] else _stored(path)
        except RuntimeError as error:
            # ITK's last line starts with a class and its address in memory.
            raise ValueError(str(error).strip().splitlines()[-1].rpartition("): ")[2]) from error
        if transform.GetDimension() != 3:
            raise InputError(f"is a {transform.GetDimension()}D transform, where 3D is needed.")
        return transform


def _stored(path: Path) -> Any:
    require_whole_transform(path)
    transform = sitk.ReadTransform(str(path))
    if transform.IsLinear() and not np.isfinite(transform.GetParameters()).all():
        raise InputError("holds NaN or infinity.")
    return transform


def _field(path: Path) -> Any:
    header = read_header(path, "a displacement field", channels=True)
    if (content := field_content(header)) is Content.ITK:
        field = sitk.ReadImage(str(path), sitk.sitkVectorFloat64)
        return sitk.DisplacementFieldTransform(field)
    matrix, rest = read_ras_field(header, content)
    field = sitk.GetImageFromArray(rest.transpose(2, 1, 0, 3) * _FLIP, isVector=True)
    grid = header.affine[:3] * _FLIP[:, None]
    spacing = np.linalg.norm(grid[:, :3], axis=0)
    field.SetSpacing(spacing.tolist())
    field.SetDirection((grid[:, :3] / spacing).ravel().tolist())
    field.SetOrigin(grid[:, 3].tolist())
    return sitk.CompositeTransform([_linear(matrix), sitk.DisplacementFieldTransform(field)])


def _applied(transform: Any, points: Floats) -> Floats:
    """SimpleITK maps many points at once only on a grid, so a field first leads a row to them."""
    row = np.zeros_like(points)
    row[:, 0] = np.arange(len(points))
    lead = sitk.GetImageFromArray((points - row)[None, None], isVector=True)
    chain = sitk.CompositeTransform([transform, sitk.DisplacementFieldTransform(lead)])
    sampler = sitk.TransformToDisplacementFieldFilter()
    # ITK's pool would take every CPU of the machine, whatever the job was given.
    sampler.SetNumberOfThreads(1)
    sampler.SetNumberOfWorkUnits(1)
    sampler.SetOutputPixelType(sitk.sitkVectorFloat64)
    sampler.SetSize((len(points), 1, 1))
    moved = sampler.Execute(chain)
    return np.asarray(sitk.GetArrayFromImage(moved)[0, 0] + row)
