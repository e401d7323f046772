"""A diffusion scan and its gradients, and what can be fitted to it, from headers alone."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from morphosphere.core.arrays import Integers, row_dot, unit
from morphosphere.core.errors import InputError, some_of
from morphosphere.core.gradients import Gradients
from morphosphere.diffusion.fibres.checks import require_tissue_order
from morphosphere.diffusion.fibres.responses import Responses
from morphosphere.diffusion.models import CSA_REGULARISATION, response_degree
from morphosphere.diffusion.shells import (
    B0_THRESHOLD,
    FIBRE_DEGREE,
    USUAL_DEGREE,
    Scheme,
    Shell,
    check_degree,
    distinct_directions,
    find_shells,
    highest_degree,
    nominal_b,
    require_offered,
)
from morphosphere.io.dwimaps import harmonic_encoding, model_entry
from morphosphere.io.files import naming
from morphosphere.io.gradients import mrtrix_gradients, read_bids_gradients, read_mrtrix_gradients
from morphosphere.io.images import Header, read_header
from morphosphere.io.mif import MifHeader
from morphosphere.io.responses import read_level, read_response, read_tissue_response

RESPONSE_NAMES = {"wm": "response", "gm": "gm_response", "csf": "csf_response"}
_LEAST_DIRECTIONS, _CROSSING_DIRECTIONS = 6, 28
_SAME_VECTOR = 0.99
_PREPROCESSED = re.compile("(_desc-|_rec-|^(?!sub-).*)(preproc|eddy)", re.IGNORECASE)
RAW_NOTE = (
    "The scan is not named as preprocessed, and motion, eddy currents and distortion are not "
    "corrected here. Run QSIPrep or the like first."
)
_KINDS = {
    "csa": ("diffusion ODF", "Constant-solid-angle diffusion ODF."),
    "csd": ("fibre ODF", "Fibre ODF, by spherical deconvolution."),
    "msmt": ("fibre ODF", "Fibre ODF, by multi-tissue spherical deconvolution."),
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
            # MRtrix turns a header's axes upright, but a bvec goes with the stored ones.
            own = header.layout.header
            axes = own.stored_axes if isinstance(own, MifHeader) else header.affine
            gradients, table = read_bids_gradients(bval, bvec, axes), bval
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
    """The choices of an ODF fit, with the automatic ones settled.

    ``shell`` is the fullest of the ``shells`` that are fitted. A fibre ODF ``is_mixture`` of
    fibres, or else has its harmonics fitted. ``responses`` are those that were given.
    """

    model: str
    shell: Shell
    shells: list[Shell]
    degree: int
    regularisation: float
    is_mixture: bool
    responses: Responses | None
    notes: list[str]

    @classmethod
    def settle(
        cls,
        scan: Acquisition,
        model: str,
        b: float | None,
        degree: int | None = None,
        regularisation: float | None = None,
        files: Mapping[str, Path | None] | None = None,
        *,
        harmonics: bool = False,
    ) -> Self:
        """Choose whatever is None. ``files`` has the responses of "wm", "gm" and "csf"."""
        if harmonics and model == "msmt":
            raise InputError("msmt takes only the method exact and the deconvolution fibres.")
        with naming(scan.dwi):
            shells = [shell := scan.scheme.shell(b)]
            if model == "msmt" and b is None:
                shells = [scan.scheme.shell(one.b) for one in scan.scheme.shells]
        given = _given_responses(scan, model, shells, {k: v for k, v in (files or {}).items() if v})
        if is_mixture := model != "csa" and not harmonics:
            degree, notes = _mixture_degree(shells, degree)
        else:
            with naming(scan.dwi):
                degree, notes = _harmonic_degree(shell, degree, given)
        if regularisation is None:
            regularisation = CSA_REGULARISATION if model == "csa" else 0.0
        return cls(model, shell, shells, degree, regularisation, is_mixture, given, notes)

    @property
    def tissues(self) -> tuple[str, ...]:
        """Those beside white matter."""
        return _tissues(self.model, self.shells)

    @property
    def volumes(self) -> Integers:
        """The weighted volumes that are fitted."""
        return np.concatenate([shell.volumes for shell in self.shells])

    @property
    def shell_listing(self) -> str:
        """The nominal b-values of the fitted shells."""
        return ", ".join(str(nominal_b(shell.b)) for shell in self.shells)

    def header_notes(self) -> dict[str, Any]:
        """What a group study needs to know of the fit."""
        directions = self.shell.directions.round(6).tolist()
        return {"Model": self.model, "Regularisation": self.regularisation, "Vectors": directions}

    def model_entry(self) -> dict[str, Any]:
        """What the sidecars of all its maps share."""
        parameters: dict[str, Any] = {
            "Shell": round(self.shell.b),
            "Regularisation": self.regularisation,
        }
        if self.model == "msmt":
            shells = [round(shell.b) for shell in self.shells]
            parameters |= {"Shells": shells, "Tissues": ["wm", *self.tissues]}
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
            "Directions": len(self.volumes),
            **({"Deconvolution": "fibres"} if self.is_mixture else {}),
            "Regularisation": self.regularisation,
            **harmonic_encoding(self.degree),
        }


def is_preprocessed(dwi: Path) -> bool:
    """Whether its name says so; its voxels cannot."""
    return bool(_PREPROCESSED.search(dwi.name))


def preprocessing_notes(dwi: Path) -> list[str]:
    """A warning, unless the file is named as preprocessed."""
    return [] if is_preprocessed(dwi) else [RAW_NOTE]


def _tissues(model: str, shells: list[Shell]) -> tuple[str, ...]:
    """With b = 0, each shell tells one more tissue apart."""
    return ("gm", "csf")[-len(shells) :] if model == "msmt" else ()


def _given_responses(
    scan: Acquisition, model: str, shells: list[Shell], files: Mapping[str, Path]
) -> Responses | None:
    if not files:
        return None
    if model == "csa":
        raise InputError("a response is for the model csd or msmt. Choose one, or leave it out.")
    if set(files) != set(needed := ("wm", *_tissues(model, shells))):
        flags = " and ".join(f"--{RESPONSE_NAMES[name]}".replace("_", "-") for name in needed)
        raise InputError(
            f"{model} of {len(shells)} shell(s) takes {flags}. Give just these, or else none."
        )
    b, known = [0.0, *(shell.b for shell in shells)], [shell.b for shell in scan.scheme.shells]
    if model == "csd":
        fibre = read_response(files["wm"], b[1], known)
        given = Responses.of_shell(b[1], fibre, read_level(files["wm"]))
    else:
        rows = {name: read_tissue_response(files[name], b, known) for name in needed}
        if shaped := [files[name] for name in needed[1:] if rows[name][:, 1:].any()]:
            raise InputError(
                f"{shaped[0]} is a fibre's response; grey matter and CSF have one term."
            )
        given = Responses(np.array(b), rows.pop("wm"), {k: own[:, 0] for k, own in rows.items()})
    with naming(files["wm"]):
        response_degree(given.fibre[-1])
    if given.isotropic:
        require_tissue_order(given)
    return given


def _mixture_degree(shells: list[Shell], degree: int | None) -> tuple[int, list[str]]:
    require_offered(degree := FIBRE_DEGREE if degree is None else degree)
    count = distinct_directions(np.vstack([shell.directions for shell in shells]))
    if count < _LEAST_DIRECTIONS:
        raise InputError(f"a fibre ODF needs {_LEAST_DIRECTIONS} directions, not {count}.")
    is_sparse = count < _CROSSING_DIRECTIONS
    return degree, [f"With {count} directions, few crossings can be resolved."] if is_sparse else []


def _harmonic_degree(
    shell: Shell, degree: int | None, given: Responses | None
) -> tuple[int, list[str]]:
    """A degree that the directions cannot bear is refused."""
    highest, notes = highest_degree(shell.directions, degree or USUAL_DEGREE), []
    if degree is None:
        limits = {f"the {len(shell.volumes)} directions": highest}
        limits |= {"the response's terms": response_degree(given.fibre[1])} if given else {}
        cause = min(limits, key=limits.__getitem__)
        degree = max(min(USUAL_DEGREE, limits[cause]), 2)
        if degree < USUAL_DEGREE:
            crossings = ", which cannot show crossing fibres" if degree == 2 else ""
            notes.append(f"The degree is {degree}{crossings}: {cause} allow no more.")
    if degree != highest or not highest:
        check_degree(shell.directions, degree)
    return degree, notes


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
