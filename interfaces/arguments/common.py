"""Inputs and results that several nodes share, so that each is described once."""

from pathlib import Path
from typing import Annotated, Literal, NamedTuple

Surface = Annotated[Path, "Closed surface, in mm: FreeSurfer or GIFTI."]
Sphere = Annotated[Path, "Its spherical map, in the same vertex order."]
Values = Annotated[Path, "Per-vertex map: GIFTI, FreeSurfer, MGH or CIFTI."]
Coefficients = Annotated[Path, "Coefficients of a surface, as written by spharm."]
Points = Annotated[Path, "Sphere at whose vertices to evaluate."]
Mask = Annotated[
    Path | None,
    "Vertices to use: a .label file or a map. If omitted, a medial wall of zeros is left out.",
]
Side = Literal["L", "R"]
Hemi = Annotated[Side, "Hemisphere."]
OptionalHemi = Annotated[Side | None, "Hemisphere, if the files do not say."]
Density = Annotated[Literal["10k", "41k", "164k"], "Vertices of the fsaverage grid."]
Space = Annotated[
    Literal["fsaverage", "fsLR"], "Template of the grid. fsLR has 32k vertices, from TemplateFlow."
]
Target = Annotated[Path | None, "Sphere to resample to, in place of the fsaverage grid."]
ToNative = Annotated[bool, "Go the other way: from an fsaverage or fsLR grid onto the sphere."]
TemplateFile = Annotated[Path | None, "Template from build-template, in place of fsaverage."]
Degree = Annotated[int | None, "Highest degree; chosen by F test if omitted."]
Bandwidth = Annotated[float, "Diffusion time on the unit sphere, in rad^2."]
Method = Annotated[
    Literal["least-squares", "irf"], "Joint least squares, or iterative residual fitting."
]
Passes = Annotated[int, "Most sweeps over the degrees, for irf."]
Amount = Annotated[bool, "The map is an amount per vertex, such as area: conserve its total."]
Rings = Annotated[int, "Radius of each local fit, in edges."]
Lookup = Annotated[
    Path | None, "Table of label names: a BIDS dseg.tsv or a FreeSurfer LUT. An aseg needs none."
]
MaxChange = Annotated[float, "Refuse if repair changes more than this share of the volume."]


class Drawn(NamedTuple):
    """A picture, as PNG."""

    picture: Path


class Resampled(NamedTuple):
    """The input on the other sphere's vertices, as GIFTI."""

    resampled: Path


class Thickness(NamedTuple):
    """A map of the distance between white and pial surfaces, in mm."""

    thickness: Path
