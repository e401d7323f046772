"""The ways of processing that must be the same for everyone in a model."""

from morphosphere.pipelines.options.catalogue import OPTIONS
from morphosphere.pipelines.options.declaration import Choice

_OTHERS = (
    Choice("Release", "Release of morphosphere", "one release"),
    Choice(
        "Reconstruction",
        "Made by",
        "one --fs-subjects-dir or --segmentation-model, or give --allow-mixed-reconstructions and "
        "model the source",
        of_source=True,
    ),
    Choice("Template", "Template", "the same --template"),
    Choice("WhiteSurface", "Inner surface", "white surfaces of one kind"),
    Choice("SmoothingSurface", "Smoothed on", "a pial surface, or leave out those without"),
    Choice("DepthSource", "Sulcal depth from", "--remap"),
    Choice(
        "LabelMap", "Label map", "one kind of file, chosen by --bids-filter-file", of_source=True
    ),
    Choice("Labels", "Labels", "the same --structures and lookup table", of_source=True),
    Choice(
        "Preprocessing",
        "Preprocessed by",
        "scans from one program, chosen by --derivatives",
        of_source=True,
    ),
    Choice(
        "TensorShells", "Tensor's shells (s/mm^2)", "one protocol, chosen by --bids-filter-file"
    ),
    Choice("Response", "Response", "the same --response"),
)
CHOICES = {c.key: c for c in (*_OTHERS, *(o.choice for o in OPTIONS.values() if o.choice))}
