"""Make a published unit's job again, for another output folder."""

import shutil
from pathlib import Path

from morphosphere.core.errors import InputError
from morphosphere.io.files import visible_paths, write_text
from morphosphere.pipelines.store.derivatives import Unit
from morphosphere.pipelines.store.locations import Locations
from morphosphere.pipelines.store.provenance.bep028 import SourceNames
from morphosphere.pipelines.store.provenance.recipes import (
    OWN_DATASET,
    OWN_FILES,
    read_recipe,
    rebuilt_graph,
    rebuilt_listing,
)
from morphosphere.pipelines.store.publishing import Job, ProductFile

_RESPONSES = "group/response-"


def copy_responses(old: Path, new: Path) -> None:
    """A cohort's responses go with its study, which can then grow and outlive the original."""
    for path in filter(Path.is_file, visible_paths(old, f"{_RESPONSES}*/**/*")):
        (copy := new / path.relative_to(old)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)


def rebuilt_job(old: Unit, new: Unit, locations: Locations) -> Job:
    """Also writes the tables that list a model's maps."""
    recipe = read_recipe(old)

    def locate(uri: str) -> Path:
        is_own = uri.startswith((*OWN_FILES, OWN_DATASET + _RESPONSES))
        return (
            new.out_dir / _inside(uri.removeprefix(OWN_DATASET)) if is_own else locations.path(uri)
        )

    for uri, listing in recipe["Listings"].items():
        table = new.out_dir / _inside(uri.removeprefix(OWN_DATASET))
        write_text(table, rebuilt_listing(listing, table.parent, locate))
    graph = rebuilt_graph(recipe["Steps"], locate)
    products = [
        ProductFile(graph.steps[step][output], _inside(name), sidecar)
        for step, output, name, sidecar in recipe["Products"]
    ]
    sources = SourceNames(locations.datasets | {"": new.out_dir})
    request, level = old.status().get("Request"), recipe.get("Level", "full")
    return Job(new, graph, products, sources, recipe["Facts"], request, level)


def _inside(name: str) -> Path:
    if (path := Path(name)).is_absolute() or ".." in path.parts:
        raise InputError(f"its provenance names {name}, which lies outside the output folder.")
    return path
