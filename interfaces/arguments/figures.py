"""Inputs and results of the nodes that draw."""

from pathlib import Path
from typing import Annotated, NamedTuple

Legend = Annotated[str, "Text under the colour bar."]
Signed = Annotated[bool, "Use blue and red about zero."]
Limit = Annotated[float | None, "Its size tops the colour scale; else taken from the map."]
Alpha = Annotated[float, "Threshold for p-values."]
Pdf = Annotated[bool, "Also write a PDF, whose text and lines are vectors."]


class Figures(NamedTuple):
    """One figure for the screen, and for print at 300 dpi and perhaps as PDF."""

    picture: Path
    print_png: Path
    print_pdf: Path | None

    @classmethod
    def of(cls, picture: Path, *, pdf: bool) -> "Figures":
        """With those that were written beside it."""
        from morphosphere.plotting.figures import print_paths

        fine, vectors = print_paths(picture)
        return cls(picture, fine, vectors if pdf else None)
