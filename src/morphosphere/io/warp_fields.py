"""Warps in NIfTI files. ITK, SPM and NiftyReg store different things in one shape."""

import re
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np
from nibabel.affines import apply_affine
from nibabel.nifti1 import Nifti1Extensions
from nibabel.openers import ImageOpener

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError
from morphosphere.io.images import Header
from morphosphere.io.voxel_files import Layout, stored_values

_VECTOR_INTENTS = (1006, 1007)
_FSL_INTENTS = range(2006, 2020)
_EXTENSION_MAKERS = {4: "AFNI", 14: "FreeSurfer"}
_SPM_FLOW = re.compile(r"flow field|velocity", re.IGNORECASE)
_SPM_POSITIONS = re.compile(r"deformation", re.IGNORECASE)
_PROBES_PER_AXIS = 12
# A displacement changes by less than this for each mm along some axis, unless sizes nearly double.
_LEAST_SLOPE_OF_POSITIONS = 0.7
_CONVERT = "Convert it to an ITK displacement field"


class Content(Enum):
    """What a field's vectors are."""

    ITK = auto()
    RAS_POSITIONS = auto()
    RAS_DISPLACEMENTS = auto()


class RasField(NamedTuple):
    """A RAS point p goes to ``matrix`` (p + ``rest``), with ``rest`` (i, j, k, 3) on the grid."""

    matrix: Floats
    rest: Floats


def field_content(header: Header) -> Content:
    """By the header's word. A field of any other maker or kind is refused."""
    layout = header.layout
    intent, name, description = int(layout.header["intent_code"]), *_texts(layout)
    if intent in _FSL_INTENTS:
        raise InputError(f"is a warp from FSL, in axes that depend on both images. {_CONVERT}.")
    if layout.shape[3:] != (1, 3):
        raise InputError(
            f"has shape {' x '.join(map(str, layout.shape))}, but a field from ITK, ANTs, SPM or "
            f"NiftyReg ends in 1 x 3. FSL and MRtrix follow other conventions. {_CONVERT}."
        )
    if name == "NREG_TRANS":
        kinds = {0: Content.RAS_POSITIONS, 1: Content.RAS_DISPLACEMENTS}
        if (kind := float(layout.header["intent_p1"])) not in kinds:
            raise InputError(
                "holds NiftyReg's control points or velocities. Make a deformation field of it "
                "with reg_transform -def."
            )
        return kinds[int(kind)]
    if _SPM_FLOW.search(description):
        raise InputError(
            f"is described as {description!r}, as are the flows of SPM's DARTEL and Shoot. Make a "
            "deformation (y_) of it with SPM's Deformations tool."
        )
    if name == "Mapping":
        return Content.RAS_POSITIONS
    # ITK would take NaN, and the end of a truncated field, as zeros.
    with stored_values(layout) as stored:
        vectors = np.asarray(stored)[:, :, :, 0]
    is_like_positions = _follows_the_grid(vectors, header.affine)
    is_spm = _SPM_POSITIONS.search(description) or layout.path.name.startswith(("y_", "iy_"))
    if is_spm and is_like_positions:
        return Content.RAS_POSITIONS
    # AFNI also leaves its extension on other programs' files that pass through it.
    maker = _maker_of_extension(layout)
    if maker and not (maker == "AFNI" and intent in _VECTOR_INTENTS):
        raise InputError(f"is a warp from {maker}, which has conventions of its own. {_CONVERT}.")
    if is_like_positions:
        raise InputError(
            "holds positions, as the warps of SPM and NiftyReg do, but does not say whose it is. "
            f"{_CONVERT}."
        )
    if name or intent not in _VECTOR_INTENTS:
        raise InputError(
            f"has the intent code {intent} and the intent name {name!r}, so it is not ITK's, SPM's "
            f"or NiftyReg's, and the meaning of its vectors is unknown. {_CONVERT}."
        )
    if not np.isfinite(vectors).all():
        raise InputError("holds NaN or infinity.")
    return Content.ITK


def read_ras_field(header: Header, content: Content) -> RasField:
    """The matrix is the best affine fit, which stands in beyond the grid and where there is NaN."""
    with stored_values(header.layout) as stored:
        reached = np.asarray(stored, float)[:, :, :, 0]
    places = apply_affine(header.affine, np.moveaxis(np.indices(header.grid), 0, -1))
    if content is Content.RAS_DISPLACEMENTS:
        reached = reached + places
    matrix = _affine_fit(places, reached)
    if matrix is None or not np.linalg.det(matrix):
        raise InputError("has too few positions that are numbers, or they all lie in one plane.")
    rest = apply_affine(np.linalg.inv(matrix), reached) - places
    return RasField(matrix, np.where(np.isfinite(rest), rest, 0))


def _texts(layout: Layout) -> list[str]:
    stored = (layout.header[key].item() for key in ("intent_name", "descrip"))
    return [text.partition(b"\0")[0].decode(errors="replace").strip() for text in stored]


def _maker_of_extension(layout: Layout) -> str | None:
    start = layout.header.single_vox_offset
    with ImageOpener(str(layout.path)) as file:
        if layout.offset <= start or not file.read(start)[-4]:
            return None
        is_swapped = not layout.header["sizeof_hdr"].dtype.isnative
        extensions: Any = Nifti1Extensions
        found = extensions.from_fileobj(file, layout.offset - start, is_swapped)
    return next(filter(None, map(_EXTENSION_MAKERS.get, found.get_codes())), None)


def _follows_the_grid(vectors: Floats, affine: Floats) -> bool:
    """Whether the vectors grow with the place along every axis, as positions do."""
    steps = [max(1, size // _PROBES_PER_AXIS) for size in vectors.shape[:3]]
    probed = vectors[:: steps[0], :: steps[1], :: steps[2]].astype(float)
    indices = np.moveaxis(np.indices(probed.shape[:3]), 0, -1) * steps
    matrix = _affine_fit(apply_affine(affine, indices), probed)
    if matrix is None:
        return False
    return bool(np.linalg.svd(matrix[:3, :3])[1].min() > _LEAST_SLOPE_OF_POSITIONS)


def _affine_fit(places: Floats, reached: Floats) -> Floats | None:
    known = np.isfinite(reached).all(axis=-1)
    design = np.column_stack([places[known], np.ones(known.sum())])
    solution, _, rank, _ = np.linalg.lstsq(design, reached[known])
    return np.vstack([solution.T, [0, 0, 0, 1]]) if rank == 4 else None
