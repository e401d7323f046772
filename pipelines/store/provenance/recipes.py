"""A graph as plain data, with URIs for paths, and the way back."""

import csv
import io
import json
import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NotRequired, TypedDict, cast

from morphosphere.core.errors import InputError
from morphosphere.interfaces.engine.records import NodeRecord
from morphosphere.interfaces.engine.revisions import EARLIER_DEFAULTS
from morphosphere.interfaces.engine.signature import signature_of
from morphosphere.interfaces.nodes import node_named, node_names
from morphosphere.io.files import json_text
from morphosphere.pipelines.options.common import OutputLevel
from morphosphere.pipelines.store.derivatives import Unit
from morphosphere.pipelines.store.provenance.bep028 import SourceNames, read_intact
from morphosphere.pipelines.store.status import Facts, pop_release
from morphosphere.workflows.graph import Graph
from morphosphere.workflows.steps import Output

RECIPE_VERSION = 1
OWN_DATASET = "bids::"
# Any other file in the output folder, such as a template, is the user's, and so a source.
OWN_FILES = (f"{OWN_DATASET}sub-", f"{OWN_DATASET}group/model-")


class RecipeStep(TypedDict):
    """Each of ``Links`` is a list: of URIs, and of pairs that name a step and its output."""

    Node: str
    Parameters: dict[str, Any]
    Links: dict[str, list[str | Output]]


class RecipeListing(TypedDict):
    """A table that the app wrote for a graph, and the URI behind each cell that leads out."""

    Text: str
    Outside: dict[str, str]


class Recipe(TypedDict):
    """A job as plain data. A product is a step, its output, a path and a sidecar."""

    FormatVersion: int
    Steps: dict[str, RecipeStep]
    Products: list[tuple[str, str, str, dict[str, Any] | None]]
    Facts: Facts
    Listings: NotRequired[dict[str, RecipeListing]]
    Level: NotRequired[OutputLevel]


def recipe_file(unit: Unit) -> Path:
    """Release 0.1 wrote none."""
    return unit.prov_dir / f"{unit.label}_recipe.json"


def read_recipe(unit: Unit) -> Recipe:
    """In today's form. It must be as it was published."""
    recipe = cast(Recipe, read_intact(unit, recipe_file(unit), RECIPE_VERSION))
    pop_release(recipe["Facts"])
    return recipe


def same_work(then: Recipe, now: Recipe, graph: Graph) -> bool:
    """Whether a stored recipe computes the same files as ``graph``'s, given the same sources."""
    if then["Steps"].keys() != now["Steps"].keys() or then.get("Level") != now.get("Level"):
        return False
    steps = {}
    for name, stored in then["Steps"].items():
        # A parameter that is newer than the recipe had its default.
        defaults = replace(graph.steps[name], arguments={}).parameters()
        known = defaults | stored["Parameters"]
        steps[name] = stored | {
            "Parameters": {k: known.get(k) for k in now["Steps"][name]["Parameters"]}
        }
    return _as_stored([steps, _places(then)]) == _as_stored([now["Steps"], _places(now)])


def same_words(then: Recipe, now: Recipe) -> bool:
    """Whether two recipes have the same sidecars and facts."""
    words = [[{p[2]: p[3] for p in own["Products"]}, own["Facts"]] for own in (then, now)]
    return _as_stored(words[0]) == _as_stored(words[1])


def _places(recipe: Recipe) -> dict[str, object]:
    return {path: [step, name, about is None] for step, name, path, about in recipe["Products"]}


def _as_stored(value: object) -> object:
    return json.loads(json_text(value))


def recipe_steps(graph: Graph, sources: SourceNames) -> dict[str, RecipeStep]:
    """By name, in an order in which they can run."""
    steps = {}
    for step in graph.steps.values():
        links: dict[str, list[Any]] = {}
        for field, item in step.links():
            named = sources.uri(item) if isinstance(item, Path) else item
            links.setdefault(field.name, []).append(named)
        steps[step.name] = RecipeStep(Node=step.command, Parameters=step.parameters(), Links=links)
    return steps


def recipe_listings(
    graph: Graph, records: Mapping[str, NodeRecord], sources: SourceNames
) -> dict[str, RecipeListing]:
    """By the URI of each table."""
    listings: dict[str, RecipeListing] = {}
    for step in graph.steps.values():
        for field, path, file in step.read_in(records[step.name]):
            if field.lists_files and isinstance(path, Path):
                uris = {cell: sources.uri(path.parent / cell) for cell in file["Lists"]}
                listings[sources.uri(path)] = {
                    "Text": path.read_text("utf-8"),
                    "Outside": {c: uri for c, uri in uris.items() if not uri.startswith(OWN_FILES)},
                }
    return listings


def rebuilt_graph(steps: Mapping[str, RecipeStep], locate: Callable[[str], Path]) -> Graph:
    """With the question that was asked then, which today's defaults might change or refuse."""
    graph, known = Graph(), node_names()
    for name, step in steps.items():
        if (function := step["Node"].replace("-", "_")) not in known:
            raise InputError(f"this release has no command {step['Node']}.")
        fields = {field.name: field for field in signature_of(node_named(function)).inputs}
        if unknown := {*step["Parameters"], *step["Links"]} - set(fields):
            raise InputError(f"in this release, {step['Node']} has no input {min(unknown)}.")
        arguments = {k: v for k, v in EARLIER_DEFAULTS.items() if k in fields} | step["Parameters"]
        for key, items in step["Links"].items():
            linked = [locate(i) if isinstance(i, str) else graph.steps[i[0]][i[1]] for i in items]
            arguments[key] = linked if fields[key].many else linked[0]
        graph.add(name, node_named(function), **arguments)
    return graph


def rebuilt_listing(listing: RecipeListing, folder: Path, locate: Callable[[str], Path]) -> str:
    """The table's text, with paths that hold from ``folder``."""
    moved = {
        cell: os.path.relpath(locate(uri), folder.resolve())
        for cell, uri in listing["Outside"].items()
    }
    rows, text = csv.reader(io.StringIO(listing["Text"]), delimiter="\t"), io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    writer.writerows([moved.get(cell, cell) for cell in row] for row in rows)
    return text.getvalue()
