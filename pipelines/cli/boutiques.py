"""The app's command line as a Boutiques descriptor, after the BIDS execution specification."""

import argparse
import inspect
import json
import math
from pathlib import Path
from typing import Any

from morphosphere import __version__
from morphosphere.pipelines.cli.parser import app_parser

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
    parser = app_parser()
    sections = {
        str(group.title): [
            _input(action) for action in group._group_actions if action.dest != "bids_exec_spec"
        ]
        for group in parser._action_groups
    }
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


def _input(action: argparse.Action) -> dict[str, Any]:
    """No ``default-value``: Boutiques would pass it, and so overrule a ``--config`` file."""
    identifier = _RESERVED.get(action.dest) or _camel_case(action.dest)
    entry: dict[str, Any] = {
        "id": identifier,
        "name": action.dest.replace("_", " ").capitalize(),
        "description": action.help,
        "value-key": f"[{identifier}]",
        "optional": not action.required,
        **_values(action),
    }
    if action.option_strings:
        entry["command-line-flag"] = next(s for s in action.option_strings if s.startswith("--"))
        if action.nargs is None:
            # So that a value may start with a dash, as the contrast "-age" does.
            entry["command-line-flag-separator"] = "="
    if action.nargs == "+":
        entry |= {"list": True, "min-list-entries": 1}
    if identifier == "AnalysisLevel":
        entry["value-choices"] = _LEVELS
    if identifier == "InputDataset":
        entry |= {"list": True, "min-list-entries": 1, "max-list-entries": 1}
    return entry


def _values(action: argparse.Action) -> dict[str, Any]:
    if action.nargs == 0:
        return {"type": "Flag"}
    if action.choices:
        return {"type": "String", "value-choices": list(action.choices)}
    if not inspect.isfunction(action.type):
        return {"type": "String"}
    if inspect.signature(action.type).return_annotation is Path:
        return {"type": "File"}
    limits = inspect.getclosurevars(action.type).nonlocals
    if "least" not in limits:
        return {"type": "String"}
    number = {"type": "Number", "integer": limits["kind"] is int, "minimum": limits["least"]}
    return number | ({"maximum": limits["most"]} if math.isfinite(limits["most"]) else {})


def _camel_case(words: str) -> str:
    return "".join(filter(str.isalnum, words.title()))
