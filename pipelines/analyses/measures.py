"""The per-vertex measures of each analysis; the first is its default. And what affects them."""

from typing import NamedTuple

POSITIVE = "Never negative."
_CONVEX = "Positive where the surface is convex; FreeSurfer's curv has the opposite sign."
_SADDLE = "Positive on caps and cups, negative on saddles."
_SPHARM = ("Degree", "Bandwidth")


class Measure(NamedTuple):
    """``depends_on`` lists the processing choices, beyond the common ones, that affect it."""

    suffix: str
    desc: str
    units: str
    description: str
    sign: str = POSITIVE
    depends_on: tuple[str, ...] = ()
    is_vector: bool = False


MEASURES = {
    "thickness": Measure(
        "thickness", "", "mm", "Cortical thickness.", depends_on=("ThicknessSource",)
    ),
    "area": Measure("area", "", "mm^2", "Area of the white surface at each vertex."),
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
        depends_on=_SPHARM,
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
        "Local area of the white SPHARM surface over the template's, minus 1.",
        "Positive where the subject has more area than the template.",
        _SPHARM,
    ),
}

SHAPE_MEASURES = {
    "displacement": Measure(
        "displacement",
        "",
        "mm",
        "Distance from the mean shape along its normal.",
        "Positive outward.",
    ),
    "dilatation": Measure(
        "dilatation",
        "",
        "fraction",
        "Local area over the mean shape's, minus 1.",
        "Positive where there is more area.",
    ),
    "displacement-vector": Measure(
        "displacement",
        "vector",
        "mm",
        "Displacement from the mean shape in x, y and z.",
        "Its axes are RAS.",
        is_vector=True,
    ),
    "mean-curvature": Measure("curv", "mean", "1/mm", "Mean curvature.", _CONVEX),
    "radial-thickness": Measure(
        "thickness", "radial", "mm", "Distance from the structure's own medial curve."
    ),
    "log-jacobian": Measure(
        "jacobian",
        "log",
        "log ratio",
        "Natural logarithm of local area over the mean shape's.",
        "Positive where there is more area.",
    ),
    "volume": Measure("volume", "", "mm^3", "Volume of the whole structure."),
    "asymmetry": Measure(
        "asymmetry",
        "",
        "mm",
        "Displacement of the left structure minus that of the mirrored right one.",
        "Positive where the left one lies further out.",
    ),
}


DIFFUSION_MEASURES = {
    "odf": Measure("dwimap", "", "rad", "The ODF's square root.", "It has none.", is_vector=True),
    "tensor": Measure("dwimap", "", "log ratio", "The tensor.", "It has none.", is_vector=True),
    "fa": Measure("dwimap", "", "FA", "Fractional anisotropy."),
    "md": Measure("dwimap", "", "mm^2/s", "Mean diffusivity."),
}


class Choice(NamedTuple):
    """A way of processing that must be the same for everyone in a model, and how to make it so."""

    title: str
    remedy: str


COMMON_CHOICES = {
    "Template": Choice("Template", "the same --template"),
    "Registration": Choice("Registered by", "--remap"),
    "Reconstruction": Choice(
        "Made by",
        "one --fs-subjects-dir or --segmentation-model, or give --allow-mixed-reconstructions and "
        "model the source",
    ),
    "FreeSurferStream": Choice("FreeSurfer stream", "--fs-stream"),
    "WhiteSurface": Choice("Inner surface", "white surfaces of one kind"),
    "Density": Choice("Density", "the same --density"),
    "SmoothingFWHM": Choice("Smoothing FWHM (mm)", "the same --fwhm"),
    "SmoothingSurface": Choice("Smoothed on", "a pial surface, or leave out those without"),
}
CHOICES = COMMON_CHOICES | {
    "Release": Choice("Release of morphosphere", "one release"),
    "ThicknessSource": Choice("Thickness from", "--derive-thickness"),
    "DepthSource": Choice("Sulcal depth from", "--remap"),
    "Degree": Choice("SPHARM degree", "the same --degree"),
    "Bandwidth": Choice("SPHARM bandwidth", "the same --bandwidth"),
    "LabelMap": Choice("Label map", "one kind of file, chosen by --bids-filter-file"),
    "Labels": Choice("Labels", "the same --structures and lookup table"),
    "Preprocessing": Choice("Preprocessed by", "scans from one program, chosen by --derivatives"),
    "B0Threshold": Choice("Highest b that counts as 0", "the same --b0-threshold"),
    "OdfModel": Choice("ODF model", "the same --odf-model"),
    "Shell": Choice("Shell (s/mm^2)", "the same --shell"),
    "TensorShells": Choice(
        "Tensor's shells (s/mm^2)", "one protocol, chosen by --bids-filter-file"
    ),
    "OdfDegree": Choice("ODF degree", "the same --odf-degree"),
    "Regularisation": Choice("Regularisation", "the same --odf-regularisation"),
    "Response": Choice("Response", "the same --response"),
    "ShapeDegree": Choice("SPHARM degree", "the same --shape-degree"),
    "ShapeBandwidth": Choice("SPHARM bandwidth", "the same --shape-bandwidth"),
}
