"""The options and measures of the cortical analysis."""

import argparse
import re
from dataclasses import dataclass
from pathlib import Path

from morphosphere.pipelines.options.arguments import full_path
from morphosphere.pipelines.options.common import Options
from morphosphere.pipelines.options.declaration import NEVER_NEGATIVE, Choice, Measure, section

DEFAULT_DEGREE = 78
ASYMMETRY = "-asymmetry"
_SPACES = ("fsaverage", "fsLR")
_scan, _model = section("participant level, cortex"), section("group level, cortex")


_CONVEX = "Positive where the surface is convex; FreeSurfer's curv has the opposite sign."
_SADDLE = "Positive on caps and cups, negative on saddles."
_SPHARM = ("Degree", "Bandwidth")
ONE_SIDED = {
    "thickness": Measure(
        "thickness", "", "mm", "Cortical thickness.", depends_on=("ThicknessSource",)
    ),
    "area": Measure("area", "", "mm^2", "Area of the white surface at each vertex."),
    "pial-area": Measure("area", "pial", "mm^2", "Area of the pial surface at each vertex."),
    "grey-volume": Measure(
        "volume", "", "mm^3", "Volume between the white and pial surfaces at each vertex."
    ),
    "gyrification": Measure(
        "gyrification", "", "ratio", "Local gyrification index: pial area over the outer hull's."
    ),
    "sulcal-depth": Measure("depth", "", "mm", "Distance of the pial surface below its hull."),
    "folding-index": Measure(
        "index", "folding", "unitless", "Each vertex's share of the white surface's folding index."
    ),
    "curvature-index": Measure(
        "index",
        "curvature",
        "unitless",
        "Each vertex's share of the white surface's intrinsic curvature index.",
    ),
    "mean-curvature": Measure("curv", "mean", "1/mm", "Mean curvature of the white mesh.", _CONVEX),
    "gaussian-curvature": Measure(
        "curv", "gaussian", "1/mm^2", "Gaussian curvature of the white mesh.", _SADDLE
    ),
    "sulc": Measure(
        "sulc", "", "mm", "Sulcal depth.", "Positive in sulci, as in FreeSurfer.", ("DepthSource",)
    ),
    "spharm-thickness": Measure(
        "thickness",
        "spharm",
        "mm",
        "Distance between the white and pial SPHARM surfaces.",
        depends_on=(*_SPHARM, "SpharmPairing"),
    ),
    "spharm-mean-curvature": Measure(
        "curv",
        "spharmMean",
        "1/mm",
        "Mean curvature of the white SPHARM surface.",
        _CONVEX,
        _SPHARM,
    ),
    "spharm-gaussian-curvature": Measure(
        "curv",
        "spharmGaussian",
        "1/mm^2",
        "Gaussian curvature of the white SPHARM surface.",
        _SADDLE,
        _SPHARM,
    ),
    "bending": Measure(
        "bending",
        "spharm",
        "1/mm^2",
        "Sum of the squared principal curvatures of the white SPHARM surface.",
        depends_on=_SPHARM,
    ),
    "dilatation": Measure(
        "dilatation",
        "spharm",
        "fraction",
        "Local area of the white SPHARM surface over the template's, minus 1. The scan's report "
        "gives the share of its area that SPHARM smoothed away.",
        "Positive where the subject has more area than the template.",
        _SPHARM,
    ),
}


def _asymmetry_of(name: str, measure: Measure) -> Measure:
    is_relative = measure.sign == NEVER_NEGATIVE
    return measure._replace(
        desc=f"{measure.desc} asymmetry",
        units="fraction" if is_relative else measure.units,
        description=f"Left minus right {name}{', over their mean' if is_relative else ''}.",
        sign="Positive where the left is greater.",
    )


# Dilatation is relative to each side's own template, whose asymmetry it would include.
_COMPARABLE = tuple(name for name in ONE_SIDED if name != "dilatation")
MEASURES = ONE_SIDED | {n + ASYMMETRY: _asymmetry_of(n, ONE_SIDED[n]) for n in _COMPARABLE}


def _degree(text: str) -> int | str:
    if text != "auto" and not (text.isdecimal() and 1 <= int(text) <= 256):
        raise argparse.ArgumentTypeError(f"must be 1 to 256 or auto, not {text}")
    return text if text == "auto" else int(text)


def atlas_file(asked: str) -> tuple[str, Path | None]:
    """The name, if any, and the file, if any, in a value of --atlas."""
    if named := re.fullmatch(r"([A-Za-z0-9][\w.]*)=(.+)", asked):
        return named[1], Path(named[2])
    is_file = "/" in asked or asked.endswith((".annot", ".gii", ".gii.gz", ".nii", ".nii.gz"))
    return ("", Path(asked)) if is_file else (asked, None)


def _atlas(text: str, folder: Path = Path()) -> str:
    name, path = atlas_file(text)
    return f"{name}={full_path(str(path), folder)}".removeprefix("=") if path else name


def _space(text: str) -> str:
    """fMRIPrep's users write the density too."""
    known = {"fsaverage": "fsaverage", "fslr": "fsLR", "fslr:den-32k": "fsLR"}
    return known.get(text.casefold(), text)


@dataclass(frozen=True)
class CortexOptions(Options):
    """``degree`` is a number, "auto" for the F test, or None for as high as the mesh allows."""

    remap: bool = _scan(
        "Map and register the surfaces, even with a sphere.reg.",
        choice=Choice("Registration", "Registered by", recorded=lambda _: "morphosphere"),
    )
    template: list[Path] = _scan(
        "One per hemisphere, from build-template; implies --remap.", "FILE"
    )
    derive_thickness: bool = _scan(
        "Measure thickness, even with a thickness file.",
        choice=Choice(
            "ThicknessSource", "Thickness from", recorded=lambda _: "white and pial surfaces"
        ),
    )
    atlas: list[str] = _scan(
        "Regions to tabulate: an annotation of each scan's, an atlas of fetch-templates such as "
        "Schaefer400, or [NAME=]FILE on fsaverage or fsLR. Default: aparc.",
        "NAME",
        read=_atlas,
        reads_path=True,
    )
    output_spaces: list[str] = _scan(
        "fsLR adds maps at 32k, as GIFTI and CIFTI. Those on fsaverage are always made.",
        choices=_SPACES,
        read=_space,
    )
    parcellation_model: Path | None = _scan("Add the atlas unet, by this trained model.", "DIR")
    density: str = _scan(like="resample", choice=Choice("Density", "Density"))
    fwhm: float = _scan(
        "Smoothing in mm.",
        "MM",
        like="smooth",
        between=(0, 1000),
        choice=Choice("SmoothingFWHM", "Smoothing FWHM (mm)"),
    )
    degree: int | str | None = _scan(
        f"SPHARM degree, or auto for the F test. Default: {DEFAULT_DEGREE}.",
        "K",
        read=_degree,
        choice=Choice("Degree", "SPHARM degree", recorded=lambda k: "F test" if k == "auto" else k),
    )
    bandwidth: float = _scan(
        metavar="S", like="spharm", between=(0, 1), choice=Choice("Bandwidth", "SPHARM bandwidth")
    )
    spharm_pairing: str = _scan(
        like="spharm_thickness.pairing", choice=Choice("SpharmPairing", "SPHARM thickness to")
    )
    asymmetry: list[str] = _scan(
        f"Compare left and right in these measures, which adds MEASURE{ASYMMETRY}.",
        "MEASURE",
        choices=_COMPARABLE,
    )

    model_space: str | None = _model(
        "Where vertices are tested. Default: the first of --output-spaces.",
        choices=_SPACES,
        read=_space,
    )

    def __post_init__(self) -> None:
        at_vertices = self.volume_atlas or not self.regions
        if at_vertices and not self.model_space and self.output_spaces[:1] == ["fsLR"]:
            object.__setattr__(self, "model_space", "fsLR")
        super().__post_init__()


OPTIONS = CortexOptions
