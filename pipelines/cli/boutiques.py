"""The app's command line as a Boutiques descriptor, after the BIDS execution specification."""

import json
import math
from pathlib import Path
from typing import Any

from morphosphere import __version__
from morphosphere.pipelines.options.arguments import help_of
from morphosphere.pipelines.options.catalogue import OPTIONS
from morphosphere.pipelines.options.declaration import Option
from morphosphere.pipelines.options.parsing import app_parser

# The specification fixes these identifiers. The others are their options' names in CamelCase.
_RESERVED = {
    "bids_dir": "InputDataset",
    "out_dir": "OutputLocation",
    "level": "AnalysisLevel",
    "participant_label": "SubjectLabel",
    "version": "ToolVersion",
}
# And these names for the levels, which the parser also takes.
_LEVELS = ["subject", "dataset"]
_OF_ANY_PROGRAM = (
    Option("help", bool, "Show the help, and exit.", section="options"),
    Option("version", bool, "Show the version, and exit.", section="options"),
)
_OUTPUTS = {
    "Derivatives": ("", "The BIDS derivatives, with their reports."),
    "Provenance": ("/prov", "What made each file, in the form of the BIDS draft BEP028."),
}
_EXIT_STATUSES = {
    1: "Some work failed; the rest is complete.",
    2: "The command or its input was refused.",
    130: "Interrupted. Run the same command to go on.",
}


def descriptor_text() -> str:
    """The descriptor, as JSON."""
    parser = app_parser()
    sections: dict[str, list[dict[str, Any]]] = {}
    for option in (*OPTIONS.values(), *_OF_ANY_PROGRAM):
        sections.setdefault(option.section, []).append(_input(option))
    inputs = [entry for entries in sections.values() for entry in entries]
    descriptor = {
        "name": parser.prog,
        "description": parser.description,
        "tool-version": __version__,
        "schema-version": "0.5",
        "command-line": " ".join([parser.prog, *(entry["value-key"] for entry in inputs)]),
        "inputs": inputs,
        "groups": [
            {
                "id": _camel_case(title) + "Section",
                "name": title.capitalize(),
                "members": [entry["id"] for entry in entries],
            }
            for title, entries in sections.items()
        ],
        "output-files": [
            {
                "id": name + "Folder",
                "name": name,
                "description": description,
                "path-template": "[OutputLocation]" + folder,
                # A dry run writes nothing.
                "optional": True,
            }
            for name, (folder, description) in _OUTPUTS.items()
        ],
        "error-codes": [
            {"code": code, "description": meaning} for code, meaning in _EXIT_STATUSES.items()
        ],
        "custom": {"BIDSAppSpecVersion": "0.1.0.dev"},
    }
    return json.dumps(descriptor, indent=2)


def _input(option: Option) -> dict[str, Any]:
    """No ``default-value``: Boutiques would pass it, and so overrule a ``--config`` file."""
    identifier = _RESERVED.get(option.name) or _camel_case(option.name)
    entry: dict[str, Any] = {
        "id": identifier,
        "name": option.name.replace("_", " ").capitalize(),
        "description": help_of(option),
        "value-key": f"[{identifier}]",
        "optional": not option.positional,
        **_values(option),
    }
    if not option.positional:
        entry["command-line-flag"] = option.flag
        if not option.many and option.kind is not bool:
            # So that a value may start with a dash, as the contrast "-age" does.
            entry["command-line-flag-separator"] = "="
    if option.many:
        entry |= {"list": True, "min-list-entries": 1}
    if identifier == "AnalysisLevel":
        entry["value-choices"] = _LEVELS
    if identifier == "InputDataset":
        entry |= {"list": True, "min-list-entries": 1, "max-list-entries": 1}
    return entry


def _values(option: Option) -> dict[str, Any]:
    if option.choices:
        return {"type": "String", "value-choices": list(option.choices)}
    if not option.between:
        return {"type": {bool: "Flag", Path: "File"}.get(option.kind, "String")}
    least, most = option.between
    number = {"type": "Number", "integer": option.kind is int, "minimum": least}
    return number | ({"maximum": most} if math.isfinite(most) else {})


def _camel_case(words: str) -> str:
    return "".join(filter(str.isalnum, words.title()))
