"""A diffusion scan and its gradients, and what can be fitted to it, from headers alone."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from morphosphere.core.arrays import Floats, row_dot, unit
from morphosphere.core.errors import InputError, some_of
from morphosphere.core.gradients import Gradients
from morphosphere.diffusion.models import CSA_REGULARISATION, response_degree
from morphosphere.diffusion.shells import (
    B0_THRESHOLD,
    USUAL_DEGREE,
    Scheme,
    Shell,
    check_degree,
    find_shells,
    highest_degree,
)
from morphosphere.io.dwimaps import harmonic_encoding, model_entry
from morphosphere.io.files import naming
from morphosphere.io.gradients import mrtrix_gradients, read_bids_gradients, read_mrtrix_gradients
from morphosphere.io.images import Header, read_header
from morphosphere.io.responses import read_response

_SAME_VECTOR = 0.99
_PREPROCESSED = re.compile("(_desc-|_rec-|^(?!sub-).*)(preproc|eddy)", re.IGNORECASE)
RAW_NOTE = (
    "The scan is not named as preprocessed, and motion, eddy currents and distortion are not "
    "corrected here. Run QSIPrep or the like first."
)
_KINDS = {
    "csa": ("diffusion ODF", "Constant-solid-angle diffusion ODF."),
    "csd": ("fibre ODF", "Fibre ODF, by spherical deconvolution."),
}


@dataclass(frozen=True, eq=False)
class Acquisition:
    """A scan whose header and gradient table agree, and allow a tensor."""

    dwi: Path
    header: Header
    scheme: Scheme

    @classmethod
    def read(
        cls,
        dwi: Path,
        bval: Path | None,
        bvec: Path | None,
        grad: Path | None,
        b0_threshold: float = B0_THRESHOLD,
        header: Header | None = None,
    ) -> Self:
        """From ``bval`` and ``bvec``, or ``grad``, or else a .mif header. No voxel is loaded."""
        header = header or read_header(dwi, "a diffusion scan", channels=True)
        if grad and not (bval or bvec):
            gradients, table = read_mrtrix_gradients(grad), grad
        elif bval and bvec and not grad:
            gradients, table = read_bids_gradients(bval, bvec, header.affine), bval
            _require_agreement(gradients, bvec)
        elif not (bval or bvec) and (rows := header.gradient_table) is not None:
            gradients, table = mrtrix_gradients(rows, dwi), dwi
        else:
            raise InputError("give the gradients as --bval and --bvec, or else as --grad.")
        if len(gradients.b) != header.channels:
            raise InputError(
                f"{dwi} has {header.channels} volume(s), but {table} has {len(gradients.b)} "
                "b-values."
            )
        with naming(table):
            (scheme := find_shells(gradients, b0_threshold)).tensor_volumes()
        return cls(dwi, header, scheme)

    @property
    def listing(self) -> str:
        """The number of volumes at each b-value, as text."""
        return some_of([f"{len(self.scheme.unweighted)} at b = 0", *self.scheme.shells], 12)

    def notes(self) -> list[str]:
        """A sentence on the volumes that are left out, if there are any."""
        if len(traces := self.scheme.undirected + 1):
            return [f"Volume {some_of(traces)} has no direction, and is left out."]
        return []


@dataclass(frozen=True, eq=False)
class OdfPlan:
    """The choices of an ODF fit, with the automatic ones settled."""

    model: str
    shell: Shell
    degree: int
    regularisation: float
    response: Floats | None
    notes: list[str]

    @classmethod
    def settle(
        cls,
        scan: Acquisition,
        model: str,
        b: float | None,
        degree: int | None,
        regularisation: float | None,
        response: Path | None,
    ) -> Self:
        """Choose whatever is None, and refuse a degree that the directions cannot bear."""
        if response and model != "csd":
            raise InputError("a response is for the model csd. Choose that, or leave it out.")
        with naming(scan.dwi):
            shell, notes, given = scan.scheme.shell(b), [], None
            highest = highest_degree(shell.directions, degree or USUAL_DEGREE)
            limits = {f"the {len(shell.volumes)} directions": highest}
        if response:
            given = read_response(response, shell.b, [one.b for one in scan.scheme.shells])
            with naming(response):
                limits["the response's terms"] = response_degree(given)
        if degree is None:
            cause = min(limits, key=limits.__getitem__)
            degree = max(min(USUAL_DEGREE, limits[cause]), 2)
            if degree < USUAL_DEGREE:
                crossings = ", which cannot show crossing fibres" if degree == 2 else ""
                notes.append(f"The degree is {degree}{crossings}: {cause} allow no more.")
        if degree != highest or not highest:
            with naming(scan.dwi):
                check_degree(shell.directions, degree)
        if regularisation is None:
            regularisation = CSA_REGULARISATION if model == "csa" else 0.0
        return cls(model, shell, degree, regularisation, given, notes)

    def header_notes(self) -> dict[str, Any]:
        """What a group study needs to know of the fit."""
        directions = self.shell.directions.round(6).tolist()
        return {"Model": self.model, "Regularisation": self.regularisation, "Vectors": directions}

    def model_entry(self) -> dict[str, Any]:
        """What the sidecars of all its maps share."""
        parameters = {"Shell": round(self.shell.b), "Regularisation": self.regularisation}
        return model_entry(self.model, parameters)

    def sidecar(self, method: str = "exact") -> dict[str, Any]:
        """The content of odf.json."""
        kind, description = _KINDS[self.model]
        return {
            "Description": f"{description} Integrates to 1 over the sphere.",
            "ODFType": kind,
            **self.model_entry(),
            "Method": method,
            "NonNegativeEverywhere": method == "exact",
            **({"NonNegativity": "constrained"} if method == "exact" else {}),
            "Shell": round(self.shell.b),
            "Directions": len(self.shell.volumes),
            "Regularisation": self.regularisation,
            **harmonic_encoding(self.degree),
        }


def is_preprocessed(dwi: Path) -> bool:
    """Whether its name says so; its voxels cannot."""
    return bool(_PREPROCESSED.search(dwi.name))


def preprocessing_notes(dwi: Path) -> list[str]:
    """A warning, unless the file is named as preprocessed."""
    return [] if is_preprocessed(dwi) else [RAW_NOTE]


def _require_agreement(gradients: Gradients, bvec: Path) -> None:
    """QSIPrep's bvec can lack the sign rule of BIDS, which mirrors every fibre."""
    if (table := bvec.with_suffix(".b")).is_file():
        other = read_mrtrix_gradients(table).vectors
        if other.shape == gradients.vectors.shape:
            cosines = np.abs(row_dot(unit(other), unit(gradients.vectors)))
            if np.median(cosines[gradients.b >= np.median(gradients.b)]) < _SAME_VECTOR:
                raise InputError(
                    f"{bvec} and {table.name} beside it give different directions in the world. "
                    f"For QSIPrep's output the second is right: pass --grad {table}."
                )
