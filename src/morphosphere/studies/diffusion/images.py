"""Read images of ODFs, tensors and their maps."""

from pathlib import Path
from typing import Any

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError
from morphosphere.core.volume import Volume
from morphosphere.diffusion.even_harmonics import degree_of
from morphosphere.diffusion.models import csa_model
from morphosphere.diffusion.tensor import tensor_components, tensor_matrices
from morphosphere.io.dwimaps import (
    BEP016_ORDER,
    NIFTI_ORDER,
    OWN_ORDER,
    model_entry,
    read_sidecar,
    tensor_layout,
)
from morphosphere.io.files import naming
from morphosphere.io.images import Header, read_header, read_image

_ABOUT_THE_ODF = ("Description", "ODFType", "Model", "NonNegativeEverywhere", "NonNegativity")
_SYMMETRIC_MATRIX = 1005
_PROBED_VOXELS = 5000
_ROUNDING, _CLEARLY_MORE, _MOST = 0.02, 0.1, 0.5
_LEAST_DIAGONAL = 0.125
_OTHER_ORDERS = {"FSL's": BEP016_ORDER, "that of ANTs, DIPY and AFNI": NIFTI_ORDER}


def read_odfs(path: Path) -> tuple[Volume, dict[str, Any]]:
    """The image, and what a sidecar says of its kind. Refuses tensors, and any other basis."""
    header = read_header(path, channels=True)
    about = header.notes | (sidecar := read_sidecar(path))
    encoding = about.get("OrientationEncoding") or {}
    basis, axes = (
        encoding.get("SphericalHarmonicBasis", "mrtrix3"),
        encoding.get("Reference", "xyz"),
    )
    with naming(path):
        if (kind := "tensor" if tensor_layout(about) else encoding.get("Type", "sh")) != "sh":
            raise InputError(f"holds the type {kind}, by its sidecar, where ODFs are needed.")
        if str(basis).lower() not in ("mrtrix3", "tournier07") or axes != "xyz":
            raise InputError(
                f"is in the basis {basis} and axes {axes}, by its sidecar or header, where MRtrix3 "
                "and world axes (xyz) are needed."
            )
        image = _finite(read_image(path, channels=True))
        if degree_of(image.values) == 2 and not _names_odfs(about) and _are_tensors(image):
            raise InputError("holds tensors, where ODFs are needed. Pass --kind tensor.")
    kept = {key: sidecar[key] for key in _ABOUT_THE_ODF if key in sidecar}
    return image, kept | (model_entry(kept["Model"]) if isinstance(kept.get("Model"), str) else {})


def read_evened_odfs(path: Path) -> Volume:
    """Our own diffusion ODFs lose the imprint of their gradient directions; others are kept."""
    image, notes = read_odfs(path)[0], read_header(path, channels=True).notes
    if notes.get("Model") != "csa":
        return image
    model = csa_model(np.array(notes["Vectors"]), degree_of(image.values), notes["Regularisation"])
    mask = image.support()
    return mask.filled(image.within(mask) @ model.evening().astype(np.float32))


def read_tensors(path: Path) -> Volume:
    """In MRtrix's order and world axes, which a sidecar may say that the file is not."""
    header = read_header(path, channels=True)
    about = header.notes | read_sidecar(path)
    with naming(path):
        if header.channels != 6:
            raise InputError(
                f"has {header.channels} volume(s); a tensor has xx, yy, zz, xy, xz and yz."
            )
        if not (declared := tensor_layout(about)):
            _refuse_other_kinds(header, about)
        order, reference = declared or (OWN_ORDER, "xyz")
        image = _finite(read_image(path, channels=True))
        _require_order(image, order)
        if (order, reference) == (OWN_ORDER, "xyz"):
            return image
        axes = _reference_axes(image, reference).astype(np.float32)
        matrices = axes @ tensor_matrices(_reordered(image.values, order)) @ axes.T
    return Volume(tensor_components(matrices), image.affine)


def read_scalars(path: Path) -> Volume:
    """With an axis for its one channel."""
    image = read_image(path)
    return _finite(Volume(image.values[..., None], image.affine))


def _names_odfs(about: dict[str, Any]) -> bool:
    return "Vectors" in about or (about.get("OrientationEncoding") or {}).get("Type") == "sh"


def _refuse_other_kinds(header: Header, about: dict[str, Any]) -> None:
    if _names_odfs(about):
        raise InputError("holds ODFs of degree 2, by its sidecar or header, not tensors.")
    own = header.layout.header
    if hasattr(own, "get_intent") and int(own["intent_code"]) == _SYMMETRIC_MATRIX:
        raise InputError(
            "is marked as a symmetric matrix, as by ANTs, DIPY and DTI-TK: in the order xx, xy, "
            "yy, xz, yz, zz, and in axes that it does not name. Convert it to MRtrix's order and "
            "world axes, or fit it again with the subcommand tensor."
        )


def _reordered(values: Floats, order: tuple[str, ...]) -> Floats:
    return values[..., [order.index(name) for name in OWN_ORDER]]


def _probed(image: Volume) -> Floats:
    values = image.within(image.support())
    return values[:: max(1, len(values) // _PROBED_VOXELS)]


def _definite_share(values: Floats, order: tuple[str, ...]) -> float:
    """Read in a wrong order, a tensor has an off-diagonal value where a large one belongs."""
    eigenvalues = np.linalg.eigvalsh(tensor_matrices(_reordered(values, order)))
    return float((eigenvalues[:, 0] > -_ROUNDING * eigenvalues[:, 2]).sum() / max(len(values), 1))


def _are_tensors(image: Volume) -> bool:
    """Of an ODF's six coefficients only the first is always positive; of a tensor's, three."""
    values = _probed(image)
    if (values[:, 0] < 0).sum() > _CLEARLY_MORE * len(values):
        return True
    for order in (OWN_ORDER, *_OTHER_ORDERS.values()):
        if _definite_share(values, order) > _MOST:
            diagonal = np.median(_reordered(values, order)[:, :3], axis=0)
            return bool(diagonal.min() > _LEAST_DIAGONAL * diagonal.max())
    return False


def _require_order(image: Volume, order: tuple[str, ...]) -> None:
    values, names = _probed(image), ", ".join(name[1:] for name in order)
    own = _definite_share(values, order)
    maker = "MRtrix's order" if order == OWN_ORDER else "the order of its sidecar,"
    known = {"MRtrix's": OWN_ORDER} | _OTHER_ORDERS
    if better := [n for n in known if _definite_share(values, known[n]) > own + _CLEARLY_MORE]:
        raise InputError(
            f"is not in {maker} {names}: only {own:.0%} of its tensors would be positive definite. "
            f"Its order seems to be {', or '.join(better)}. Name its order and axes in a sidecar, "
            "or fit it again with the subcommand tensor."
        )
    # Without a mask most voxels hold noise, so a low share alone proves little.
    if len(values) and own < _CLEARLY_MORE:
        raise InputError(f"is not in {maker} {names}: hardly any tensor is positive definite.")


def _reference_axes(image: Volume, reference: str) -> Floats:
    """The world directions of BEP016's reference axes, as columns."""
    if reference not in ("xyz", "ijk", "bvec"):
        raise InputError(f"has the Reference {reference} in its sidecar, not xyz, ijk or bvec.")
    axes = np.eye(3) if reference == "xyz" else image.axes
    return axes * [-1, 1, 1] if reference == "bvec" and np.linalg.det(axes) > 0 else axes


def _finite(image: Volume) -> Volume:
    """Other programs mark the background with NaN."""
    image.values[~np.isfinite(image.values).all(axis=3)] = 0
    return image
