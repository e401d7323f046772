"""The inputs and outputs that the nodes for norms and reliability share."""

from pathlib import Path
from typing import Annotated, Literal

from morphosphere.interfaces.engine.signature import MODEL_FOLDER, ListsFiles

_PATHS = ("path", "path_right")
_Table = Annotated[
    Path,
    "Table with a row for each scan. It holds the values in columns, or lists maps, images or "
    "tables of regions in `path`, relative to it.",
]

Table = Annotated[_Table, ListsFiles(_PATHS, optional=True)]
# The names of its files would tell who is in the norm.
PrivateTable = Annotated[_Table, ListsFiles(_PATHS, optional=True, private=True)]
Scores = Annotated[Path, ListsFiles(_PATHS, optional=True)]
OptionalScores = Annotated[Path | None, ListsFiles(_PATHS, optional=True)]
Model = Annotated[Path, "Folder that fit-norms or calibrate-norms wrote.", MODEL_FOLDER]

Formula = Annotated[str, "What a person is compared by, such as 'age + sex'."]
Site = Annotated[str | None, "Column of sites or scanners; each gets an offset and a scale."]
Group = Annotated[
    list[str] | None, "Who is the reference, such as group=control. Default: everyone."
]
Age = Annotated[
    str | None, "The number that the curves run over. Default: one named as an age, or the first."
]
Curve = Annotated[
    Literal["smooth", "formula"],
    "Add a smooth curve over age, or keep to the formula, in which a plain age is a straight line.",
]
Spread = Annotated[Literal["smooth", "constant"], "Whether the spread changes with age."]
Distribution = Annotated[Literal["skewed", "normal"], "Whether to allow for skew and long tails."]

Columns = Annotated[list[str] | None, "Columns of values, by name or by pattern such as 'lh_*'."]
IdColumn = Annotated[str | None, "Column of IDs, if its name does not say so."]
Mesh = Annotated[Path | None, "Surface that the maps lie on. Omit it for images and tables."]
Mask = Annotated[Path | None, "Vertices or voxels to use. Default: all but a medial wall."]
Labels = Annotated[Path | None, "Regions of the mesh or image, to name the results by."]
Lookup = Annotated[Path | None, "Names of an image's labels: a dseg.tsv or a LUT."]
MeshRight = Annotated[Path | None, "Surface for `path_right`."]
MaskRight = Annotated[Path | None, "Mask for `path_right`."]
LabelsRight = Annotated[Path | None, "Regions for `path_right`."]
