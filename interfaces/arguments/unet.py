"""Inputs that the U-Net's nodes share, and the check that its extra is installed."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Literal

from morphosphere.core.errors import InputError
from morphosphere.interfaces.engine.signature import MODEL_FOLDER
from morphosphere.studies.parcellation.definitions import MAP_COLUMNS

FILE_COLUMNS = ("surface", "labels", "values", "sphere", *MAP_COLUMNS)

White = Annotated[Path, "White surface, in any pose: FreeSurfer or GIFTI."]
Model = Annotated[Path, "Folder that train-unet wrote.", MODEL_FOLDER]
GivenSphere = Annotated[Path | None, "The surface's spherical map, to save making one."]
Maps = Annotated[list[Path] | None, "The per-vertex maps that the model was trained with."]
MapNames = Annotated[list[str] | None, "A name for each map; else the file's."]
Mirror = Annotated[bool, "Use a model that knows only the other side, with that side's labels."]
Device = Annotated[Literal["cpu", "cuda"], "Where the network runs."]


def require_torch() -> None:
    """Say how to install PyTorch, if it is missing."""
    if find_spec("torch") is None:
        raise InputError(
            "the spherical U-Net needs PyTorch, which the extra morphosphere[unet] brings. In a "
            "clone, run: pip install '.[unet]'"
        )
