"""What a model needs to know about the place of its values."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from morphosphere.core.arrays import Booleans, Floats
from morphosphere.core.errors import InputError
from morphosphere.core.mesh import Mesh
from morphosphere.core.sides import SIDES
from morphosphere.stats.domain import Domain
from morphosphere.studies.design.enrolment import EnrolledScan


def column_sides(found: Sequence[str | None]) -> list[str | None]:
    """From the sides that the files of the column path, and of any path_right, say they have."""
    if len(found) != 2:
        return list(found)
    for column, own, usual in zip(("path", "path_right"), found, SIDES, strict=True):
        if own and own != usual:
            raise InputError(
                f"column {column} has the {SIDES[own]} hemisphere, by its files or its mesh. Put "
                "the left in path and the right in path_right; for other meshes, add a column mesh."
            )
    return list(SIDES)


class Space(ABC):
    """``elements`` and ``measure`` are what tables call a cluster's count and its size.

    ``regions`` lists each named region's hemisphere, name and elements.
    """

    elements: str
    measure: str | None
    regions: Sequence[tuple[str | None, str, Any]] = ()

    @property
    @abstractmethod
    def domain(self) -> Domain:
        """The neighbours and the size of each element."""

    @abstractmethod
    def read(self, scan: EnrolledScan) -> Floats:
        """Values (elements,) or (elements, components), with NaN where there are none."""

    @abstractmethod
    def where(self, element: int) -> dict[str, Any]:
        """An element's place, as the cells of a table."""

    @abstractmethod
    def write(self, out_dir: Path, name: str, values: Any, intent: str) -> dict[str, Path]:
        """A map's files, by the ending of their output's name."""

    def write_places(self, out_dir: Path) -> dict[str, Path]:
        """Any files that the maps need and the user does not have, by their outputs' names."""
        return {}

    def gaps(self, missing: Booleans) -> Booleans:
        """Those of a scan's missing elements that are worth a warning."""
        return missing

    @property
    def geometry(self) -> Mesh | Booleans | None:
        """The mesh or mask, if the elements are samples of a smooth field."""
        return None
