"""The names under which several per-vertex maps are stored together."""

from collections.abc import Sequence
from pathlib import Path

from morphosphere.core.errors import InputError
from morphosphere.io.surfaces import measure_name


def named_maps(maps: Sequence[Path], names: Sequence[str] | None) -> dict[str, Path]:
    """Without names, each map takes its file's."""
    names = names or [measure_name(path) for path in maps]
    if not len(set(names)) == len(names) == len(maps):
        raise InputError(
            f"each of the {len(maps)} maps needs a name of its own, but the names are: "
            f"{', '.join(names)}. Give one for each with --names."
        )
    return dict(zip(names, maps, strict=True))
