"""Which nodes give other numbers than they once did. Published results are judged by this alone.

A release that changes what a node computes, for any input, raises its revision here.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple


class Revision(NamedTuple):
    """``spares`` tells whether an earlier revision gave the same numbers for some arguments."""

    number: int
    spares: Callable[[int, Mapping[str, Any]], bool] | None = None


def _spares_odf(earlier: int, given: Mapping[str, Any]) -> bool:
    from morphosphere.studies.diffusion.acquisitions import Acquisition
    from morphosphere.studies.diffusion.signal import is_taken_as_stored

    if given["model"] != "csa":
        return False
    if earlier == 2:
        return True
    tables = (given["bval"], given["bvec"], given["grad"])
    scan = Acquisition.read(given["dwi"], *tables, given["b0_threshold"])
    return is_taken_as_stored(scan, given["mask"], given["grad"])


_REVISED = {
    # Fibres are fitted to a finer tolerance. At 2, they became mixtures that fit a normalised
    # signal, drift and false b = 0 volumes were corrected, and a .b table's vectors scaled b.
    "odf": Revision(3, _spares_odf),
    "tensor": Revision(2),
    # Another default test, with families as units and covariates centred in interactions.
    **dict.fromkeys(("glm", "glm-regions", "manifold-test"), Revision(2)),
    # Relatives stay in one fold.
    **dict.fromkeys(("manifold-predict", "shape-predict"), Revision(2)),
    # The pose is refitted, and faulty scans are left out.
    "shape-align": Revision(2),
    # A warp matches no edges of the wrong sign, and a blur draws no right start away.
    # At 2, odf-align changed as shape-align did.
    "odf-align": Revision(3),
    **dict.fromkeys(
        ("image-register", "odf-register", "odf-regions", "register-pairs"), Revision(2)
    ),
    # Curves follow the root of the age, and z allows for the uncertainty of the spread's curve.
    **dict.fromkeys(("fit-norms", "cross-validate-norms"), Revision(2)),
    # A point's p allows for its own part in the mean and covariance.
    "frechet-mean": Revision(2),
    # Smoothing follows the warp, here and in odf-align.
    "odf-warp": Revision(2),
    # The shortest distance, where points in the same direction were joined.
    "spharm-thickness": Revision(2),
    # Rounding decides no tie. The search of a very dense mesh goes through fewer of its vertices.
    **dict.fromkeys(("gyrification", "thickness"), Revision(2)),
    # The search takes its steps in single precision, and stops at a slightly different place.
    "sphere-map": Revision(2),
    # Likewise. At 2, position and normal were matched to fsaverage's too.
    "sphere-register": Revision(3),
}
# What recipes from before these parameters meant, where that is not today's default.
EARLIER_DEFAULTS: dict[str, Any] = {
    "ignore_columns": ["*"],
    "keep_faulty": True,
    "affine_only": True,
    "min_fa": 0.0,
    "deconvolution": "harmonics",
    "pairing": "same-direction",
}


def revision_of(command: str) -> Revision:
    """Every node begins at 1."""
    return _REVISED.get(command, Revision(1))
