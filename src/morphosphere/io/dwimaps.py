"""Sidecars of diffusion models, after the BIDS draft BEP016, and what they say of an image."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from morphosphere.core.errors import InputError
from morphosphere.io.files import read_json
from morphosphere.io.packs import is_present

OWN_ORDER = ("Dxx", "Dyy", "Dzz", "Dxy", "Dxz", "Dyz")
BEP016_ORDER = ("Dxx", "Dxy", "Dxz", "Dyy", "Dyz", "Dzz")
NIFTI_ORDER = ("Dxx", "Dxy", "Dyy", "Dxz", "Dyz", "Dzz")
_MODELS = {
    "csa": "Constant-solid-angle diffusion ODF.",
    "csd": "Fibre ODF, by spherical deconvolution.",
    "msmt": "Fibre ODF and tissues, by multi-tissue spherical deconvolution.",
    "tensor": "Diffusion tensor.",
}


def model_entry(name: str, parameters: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """``Model`` is an object, and the same for all maps of one fit."""
    model = {"Name": name, "Description": _MODELS.get(name, name)}
    return {"Model": model | ({"Parameters": dict(parameters)} if parameters else {})}


def harmonic_encoding(degree: int, basis: str = "mrtrix3", axes: str = "xyz") -> dict[str, Any]:
    """xyz are world axes, and ijk the image's. DIPY's tournier07 is MRtrix's basis."""
    encoding = {"Type": "sh", "EncodingAxis": 3, "Reference": axes}
    basis = "mrtrix3" if basis == "tournier07" else basis
    encoding |= {"SphericalHarmonicBasis": basis, "SphericalHarmonicDegree": degree}
    return {"OrientationEncoding": encoding}


def vector_encoding(kind: str) -> dict[str, Any]:
    """Triplets in world axes, which are zero where there is no direction."""
    encoding = {"Type": kind, "EncodingAxis": 3, "Reference": "xyz", "FillValue": 0.0}
    return {"OrientationEncoding": encoding}


def tensor_encoding() -> dict[str, Any]:
    """The draft's type ``tensor`` stands for another order than MRtrix's, so it is not claimed."""
    return {"TensorComponents": list(OWN_ORDER), "TensorReference": "xyz", "Units": "mm^2/s"}


def read_sidecar(image: Path) -> dict[str, Any]:
    """The JSON file of the same name; empty if there is none."""
    sidecar = image.with_name(image.name.removesuffix(".gz")).with_suffix(".json")
    about = read_json(sidecar) if is_present(sidecar) else {}
    if not isinstance(about.get("OrientationEncoding") or {}, dict):
        raise InputError(f"{sidecar}: OrientationEncoding must be an object, in braces.")
    return about


def tensor_layout(about: Mapping[str, Any]) -> tuple[tuple[str, ...], str] | None:
    """The order of components and the axes, if a sidecar describes a tensor."""
    encoding = about.get("OrientationEncoding") or {}
    if order := about.get("TensorComponents"):
        if not isinstance(order, list) or sorted(map(str, order)) != sorted(OWN_ORDER):
            raise InputError(f"has TensorComponents that are not {', '.join(OWN_ORDER)}.")
        return tuple(order), str(about.get("TensorReference", "xyz"))
    if encoding.get("Type") != "tensor":
        return None
    # Releases up to 0.2.0 claimed the draft's type, and gave the true order in words.
    is_earlier = about.get("Description") == f"{', '.join(OWN_ORDER)}."
    return OWN_ORDER if is_earlier else BEP016_ORDER, str(encoding.get("Reference"))
