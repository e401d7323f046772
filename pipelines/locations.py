"""Find the files that a study's provenance names, after folders have moved."""

import argparse
import os
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from morphosphere.core.errors import InputError
from morphosphere.io.files import read_json
from morphosphere.pipelines.derivatives import is_ours
from morphosphere.pipelines.parser import Parser


@dataclass(frozen=True)
class Locations:
    """``moves`` are pairs of an old and a new folder. "" names the output dataset."""

    datasets: dict[str, Path]
    moves: list[tuple[Path, Path]]
    old_out_dir: Path

    def path(self, uri: str) -> Path:
        if uri.startswith("file:"):
            return self.present_place(_path_of(uri))
        _, name, rest = uri.split(":", 2)
        if name not in self.datasets:
            raise InputError(f"dataset_description.json has lost {name} from its DatasetLinks.")
        return self.datasets[name] / rest

    def present_place(self, path: Path) -> Path:
        """Where the user says, or else where it would be had it moved along with the outputs."""
        for old, new in self.moves:
            if path.is_relative_to(old):
                return new / path.relative_to(old)
        along = Path(os.path.normpath(self.datasets[""] / os.path.relpath(path, self.old_out_dir)))
        return along if along.exists() else path

    def lost_dataset(self, uri: str) -> str | None:
        """What to tell the user, if the whole folder that holds this file is gone."""
        name = uri.split(":")[1]
        if uri.startswith("file:") or (folder := self.path(f"bids:{name}:")).is_dir():
            return None
        option = "--bids-dir NEW" if name == "raw" else "--moved OLD NEW"
        return f"{folder} is not there. If it has moved, give {option}."


def add_location_arguments(parser: Parser) -> None:
    parser.add_argument("out_dir", type=_absolute, metavar="OUT_DIR", help="The app's outputs.")
    parser.add_argument(
        "--bids-dir", type=_absolute, metavar="DIR", help="Where the dataset is, if it has moved."
    )
    parser.add_argument(
        "--moved",
        type=_absolute,
        nargs=2,
        action="append",
        default=[],
        metavar=("OLD", "NEW"),
        help="Another folder of inputs that has moved. May be repeated.",
    )


def locations_of(arguments: argparse.Namespace) -> Locations:
    out_dir = arguments.out_dir
    if not is_ours(out_dir):
        raise InputError(
            f"{out_dir} is no output folder of the app: it needs a dataset_description.json "
            "that names morphosphere in GeneratedBy."
        )
    for folder in filter(None, [arguments.bids_dir, *(new for _, new in arguments.moved)]):
        if not folder.exists():
            raise InputError(f"{folder} does not exist.")
    description = read_json(out_dir / "dataset_description.json")
    links = linked_folders(out_dir)
    moves = sorted(map(tuple, arguments.moved), key=lambda move: -len(move[0].parts))
    old_out_dir = _path_of(description.get("OutputFolder", out_dir.as_uri()))
    found = Locations({"": out_dir}, moves, old_out_dir)
    found.datasets.update({name: found.present_place(path) for name, path in links.items()})
    found.datasets.update({"raw": arguments.bids_dir} if arguments.bids_dir else {})
    return found


def linked_folders(out_dir: Path) -> dict[str, Path]:
    """The folders of inputs, by the names that the provenance knows them by."""
    path = out_dir / "dataset_description.json"
    links = read_json(path).get("DatasetLinks", {}) if path.exists() else {}
    return {name: _path_of(uri) for name, uri in links.items() if uri.startswith("file:")}


def _path_of(uri: str) -> Path:
    return Path(unquote(urlsplit(uri).path, errors="surrogateescape"))


def _absolute(text: str) -> Path:
    return Path(text).expanduser().absolute()
