"""The hemispheres that a table lists for train-unet."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from morphosphere.core.errors import InputError, some_of
from morphosphere.core.sides import side_of
from morphosphere.io.files import file_digest, require_content
from morphosphere.io.surfaces import measure_name
from morphosphere.parcellation.splits import PARTS, split_people
from morphosphere.stats.people import bare_id
from morphosphere.studies.listed_files import read_listed
from morphosphere.studies.parcellation.definitions import MAP_COLUMNS


class SurfaceRow(NamedTuple):
    """``name`` is the surface as the table gives it."""

    person: str
    hemi: str
    name: str
    surface: Path
    target: Path
    sphere: Path | None
    maps: tuple[Path, ...]


class TrainingTable(NamedTuple):
    """``rows`` are in an order that the table's does not change. ``parts`` are by person."""

    rows: list[SurfaceRow]
    parts: dict[str, str]
    classifies: bool


def read_training_table(path: Path, target: str | None, share: float, seed: int) -> TrainingTable:
    """Without a column split, a ``share`` of the people is held out at random."""
    table, listed = read_listed(path, "surface", "person", "hemi")
    if not target and table.find("labels") and table.find("values"):
        raise InputError(f"{path} has both labels and values. Choose one with --target.")
    target = target or ("values" if table.find("values") else "labels")
    columns = ["surface", target, *filter(table.find, MAP_COLUMNS)]
    rows: dict[tuple[Path, ...], SurfaceRow] = {}
    owners: dict[str, tuple[str, str]] = {}
    given: dict[str, str | None] = {}
    for row in listed:
        place, person, hemi = row.place, bare_id(row["person"]), row["hemi"]
        split = row.get("split") and row["split"].casefold()
        if not (side := side_of(hemi)):
            raise InputError(f"{place}, column hemi: give L or R, not {hemi!r}.")
        if split not in (None, *PARTS):
            raise InputError(f"{place}, column split: give {', '.join(PARTS)}, not {split!r}.")
        if given.setdefault(person, split) != split:
            raise InputError(f"{place}: all rows of person {person} must have the same split.")
        surface, truth, *maps = files = tuple(map(row.file, columns))
        require_content(surface)
        owner, first = owners.setdefault(file_digest(surface), (person, place))
        if owner != person:
            raise InputError(
                f"{first} and {place} give the same surface to two people, who could then be "
                "scored on a hemisphere that was trained on."
            )
        sphere = row.optional_file("sphere")
        rows[files] = SurfaceRow(person, side, row["surface"], surface, truth, sphere, tuple(maps))
    ordered = sorted(rows.values(), key=lambda row: (row.person, row.hemi, row.name, row.target))
    return TrainingTable(ordered, split_people(given, share, seed), target == "labels")


def map_names(rows: Sequence[SurfaceRow], given: Sequence[str] | None) -> list[str]:
    """A name for each column of maps: as given, or what all of its files are called."""
    columns = list(zip(*(row.maps for row in rows), strict=True))
    called = [sorted({measure_name(path) for path in column}) for column in columns]
    if not given and (mixed := [names for names in called if len(names) > 1]):
        raise InputError(
            f"one column holds maps called {some_of(mixed[0], 3)}. If they are one measure, "
            "name each column with --names."
        )
    names = list(given or (names[0] for names in called))
    if not len(set(names)) == len(names) == len(columns):
        raise InputError(
            f"the table's {len(columns)} columns of maps (map1, map2, ...) need as many different "
            f"--names, not {', '.join(names)}."
        )
    return names
