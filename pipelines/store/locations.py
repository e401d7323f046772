"""Find the files that a study's provenance names, after folders have moved."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from morphosphere.core.errors import InputError
from morphosphere.io.files import read_json
from morphosphere.pipelines.bids.folders import is_ours
from morphosphere.pipelines.store.derivatives import model_units, scan_units

Moves = list[tuple[Path, Path]]


@dataclass(frozen=True)
class Locations:
    """``datasets`` are where they are now, and ``recorded`` where they were; "" is the output.

    ``moves`` are the user's pairs of an old and a new folder, the deepest first.
    """

    datasets: dict[str, Path]
    recorded: dict[str, Path]
    moves: Moves

    def path(self, uri: str) -> Path:
        """Where the file that the provenance names so is now."""
        if uri.startswith("file:"):
            along = self.moved_along(then := _path_of(uri))
            return _moved(then, self.moves) or (along if along.exists() else then)
        _, name, rest = uri.split(":", 2)
        if name not in self.datasets:
            hint = " Give --bids-dir." if name == "raw" else ""
            raise InputError(
                f"DatasetLinks in dataset_description.json has no folder {name}.{hint}"
            )
        root = _plain(self.recorded.get(name, self.datasets[name]))
        inner = [move for move in self.moves if root in move[0].parents]
        return _moved(root / rest, inner) or self.datasets[name] / rest

    def moved_along(self, path: Path) -> Path:
        """Where it would be, had it moved together with the outputs."""
        return _plain(self.datasets[""] / os.path.relpath(path, self.recorded[""]))

    def lost_folder(self, uri: str) -> str | None:
        """What to tell the user, if the whole dataset or folder that holds this file is gone."""
        path, name = self.path(uri), uri.split(":")[1]
        folder = path.parent if uri.startswith("file:") else self.datasets[name]
        if folder.is_dir() or path.exists():
            return None
        option = "--bids-dir NEW" if name == "raw" else "--moved OLD NEW"
        return f"{folder} is not there. If it has moved, give {option}."


def located(
    out_dir: Path, bids_dir: Path | None = None, moved: Sequence[Sequence[Path]] = ()
) -> Locations:
    """Where a study's inputs are. The user may name the dataset, and pairs of moved folders."""
    if not is_ours(out_dir):
        raise InputError(
            f"{out_dir} is no output folder of the app: it needs a dataset_description.json "
            "that names morphosphere in GeneratedBy."
        )
    for folder in filter(None, [bids_dir, *(new for _, new in moved)]):
        if not folder.exists():
            raise InputError(f"{folder} does not exist.")
    links = linked_folders(out_dir)
    then = read_json(out_dir / "dataset_description.json").get("OutputFolder", out_dir.as_uri())
    moves = [(_plain(old), new) for old, new in moved]
    moves.sort(key=lambda move: -len(move[0].parts))
    found = Locations({"": out_dir}, links | {"": _path_of(str(then))}, moves)
    for name, folder in links.items():
        along = found.moved_along(folder)
        # From a copy of the outputs alone, ../.. leads to some folder too.
        came_along = along != folder and _holds_sources(along, name, out_dir)
        found.datasets[name] = _moved(folder, moves) or (along if came_along else folder)
    found.datasets.update({"raw": bids_dir} if bids_dir else {})
    return found


def linked_folders(out_dir: Path) -> dict[str, Path]:
    """The folders of inputs, by the names that the provenance knows them by."""
    path = out_dir / "dataset_description.json"
    links = read_json(path).get("DatasetLinks", {}) if path.exists() else {}
    if not isinstance(links, dict):
        raise InputError(f"{path}: DatasetLinks must hold names and folders, in braces.")
    return {
        # Those who share a study make its links relative.
        name: out_dir / _path_of(uri)
        for name, uri in links.items()
        if isinstance(uri, str) and urlsplit(uri).scheme in ("file", "")
    }


def _holds_sources(folder: Path, name: str, out_dir: Path) -> bool:
    prefix = f"bids:{name}:"
    return folder.is_dir() and any(
        uri.startswith(prefix) and (folder / uri.removeprefix(prefix)).exists()
        for units in (model_units, scan_units)
        for unit in units(out_dir)
        for uri in unit.status().get("SourceFiles", ())
    )


def _moved(path: Path, moves: Moves) -> Path | None:
    path = _plain(path)
    return next(
        (new / path.relative_to(old) for old, new in moves if path.is_relative_to(old)), None
    )


def _plain(path: Path) -> Path:
    return Path(os.path.normpath(path))


def _path_of(uri: str) -> Path:
    return Path(unquote(urlsplit(uri).path, errors="surrogateescape"))
