"""A graph as plain data, with URIs for paths, and the way back."""

import csv
import io
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from morphosphere.core.errors import InputError
from morphosphere.interfaces.engine.signature import signature_of
from morphosphere.interfaces.execution import input_files
from morphosphere.interfaces.nodes import node_named, node_names
from morphosphere.pipelines.store.derivatives import Unit
from morphosphere.pipelines.store.provenance.bep028 import SourceNames
from morphosphere.workflows.graph import Graph

RECIPE_VERSION = 1
OWN_DATASET = "bids::"
# Any other file in the output folder, such as a template, is the user's, and so a source.
OWN_FILES = (f"{OWN_DATASET}sub-", f"{OWN_DATASET}group/model-")


def recipe_file(unit: Unit) -> Path:
    return unit.prov_dir / f"{unit.label}_recipe.json"


def recipe_steps(graph: Graph, sources: SourceNames) -> dict[str, Any]:
    """Each linked input is a list: of URIs, and of pairs that name a step and its output."""
    steps = {}
    for step in graph.steps.values():
        links: dict[str, list[Any]] = {}
        for field, item in step.links():
            named = sources.uri(item) if isinstance(item, Path) else item
            links.setdefault(field.name, []).append(named)
        node = signature_of(step.node).command
        steps[step.name] = {"Node": node, "Parameters": step.parameters(), "Links": links}
    return steps


def recipe_listings(
    graph: Graph, records: Mapping[str, Any], sources: SourceNames
) -> dict[str, Any]:
    """The tables that the app wrote for the graph, and the URI behind each cell that leads out."""
    listings = {}
    for step in graph.steps.values():
        stored = input_files(records[step.name]["Inputs"])
        for (field, path), file in zip(step.files(), stored, strict=True):
            if field.lists_files and isinstance(path, Path):
                uris = {cell: sources.uri(path.parent / cell) for cell in file["Lists"]}
                listings[sources.uri(path)] = {
                    "Text": path.read_text("utf-8"),
                    "Outside": {c: uri for c, uri in uris.items() if not uri.startswith(OWN_FILES)},
                }
    return listings


def rebuilt_graph(steps: Mapping[str, Any], locate: Callable[[str], Path]) -> Graph:
    graph, known = Graph(), node_names()
    for name, step in steps.items():
        if (function := step["Node"].replace("-", "_")) not in known:
            raise InputError(f"this release has no command {step['Node']}.")
        fields = {field.name: field for field in signature_of(node_named(function)).inputs}
        if unknown := {*step["Parameters"], *step["Links"]} - set(fields):
            raise InputError(f"in this release, {step['Node']} has no input {min(unknown)}.")
        arguments = dict(step["Parameters"])
        for key, items in step["Links"].items():
            linked = [locate(i) if isinstance(i, str) else graph.steps[i[0]][i[1]] for i in items]
            arguments[key] = linked if fields[key].many else linked[0]
        graph.add(name, node_named(function), **arguments)
    return graph


def rebuilt_listing(listing: Mapping[str, Any], folder: Path, locate: Callable[[str], Path]) -> str:
    """The table's text, with paths that hold from ``folder``."""
    moved = {
        cell: os.path.relpath(locate(uri), folder.resolve())
        for cell, uri in listing["Outside"].items()
    }
    rows, text = csv.reader(io.StringIO(listing["Text"]), delimiter="\t"), io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    writer.writerows([moved.get(cell, cell) for cell in row] for row in rows)
    return text.getvalue()
