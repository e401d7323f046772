"""The list of commands in ``--help``: those that run a study, then the others by task."""

from collections.abc import Mapping
from fnmatch import fnmatchcase

# A command stands under the first task that has a pattern for it.
_TASKS = {
    "Run a study": "demo status qc tables submit verify rerun",
    "Prepare and archive a study": "simulate fetch-* export-prov",
    "Test groups": "glm glm-regions glm-report correct-jointly carry-change "
    "group-atlas gather-globals",
    "Compare with a norm, and judge reliability": "*-norms mahalanobis-test reliability",
    "Measure the cortex": "thickness area curvature grey-volume gyrification sulcal-depth "
    "folding-indices asymmetry "
    "laplacian regions global-values midthickness cortex-mask sample-labels",
    "Map, register and resample surfaces": "inflate sphere-* template build-template resample* "
    "smooth symmetric-register",
    "Represent surfaces by spherical harmonics": "spharm* area-dilatation",
    "Analyse subcortical shapes": "label-mesh tps-mesh shape-*",
    "Segment and parcellate": "train-* segment parcellate predict-map",
    "Analyse diffusion scans": "tensor odf*",
    "Register images": "image-register average-runs register-pairs bronze-standard mosaic",
    "Do statistics on manifolds": "frechet-mean geodesic-regression manifold-* articulated-model",
    "Draw": "picture slice-picture plot-* draw-* registration-check",
    "Convert files": "import-* unsmooth export-*",
    "Other steps": "*",
}


def overview(commands: Mapping[str, str]) -> str:
    """``commands`` has each one's description."""
    left, sections = dict(commands), []
    for task, patterns in _TASKS.items():
        own = (name for p in patterns.split() for name in commands if fnmatchcase(name, p))
        if lines := [f"  {name:<22}{left.pop(name)}" for name in own if name in left]:
            sections.append("\n".join([f"{task}:", *lines]))
    return "\n\n".join(sections)
