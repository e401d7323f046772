"""Make a published unit's job again, for another output folder."""

from pathlib import Path

from morphosphere.core.errors import InputError
from morphosphere.io.files import has_digest, read_json, write_text
from morphosphere.pipelines.bep028 import SourceNames
from morphosphere.pipelines.derivatives import Unit
from morphosphere.pipelines.locations import Locations
from morphosphere.pipelines.publishing import Job, Product
from morphosphere.pipelines.recipes import (
    OWN_DATASET,
    RECIPE_VERSION,
    rebuilt_graph,
    rebuilt_listing,
    recipe_file,
)


def rebuilt_job(old: Unit, new: Unit, locations: Locations) -> Job:
    """Also writes the tables that list a model's maps."""
    path = recipe_file(old)
    if not has_digest(path, old.status()["Files"][path.relative_to(old.out_dir).as_posix()]):
        raise InputError(f"{path} is missing or was altered.")
    recipe = read_json(path, RECIPE_VERSION)

    def locate(uri: str) -> Path:
        own = uri.removeprefix(OWN_DATASET)
        return locations.path(uri) if own == uri else new.out_dir / _inside(own)

    for uri, listing in recipe["Listings"].items():
        table = new.out_dir / _inside(uri.removeprefix(OWN_DATASET))
        write_text(table, rebuilt_listing(listing, table.parent, locate))
    graph = rebuilt_graph(recipe["Steps"], locate)
    products = [
        Product(graph.steps[step][output], _inside(name), sidecar)
        for step, output, name, sidecar in recipe["Products"]
    ]
    return Job(
        new, graph, products, SourceNames(locations.datasets | {"": new.out_dir}), recipe["Facts"]
    )


def _inside(name: str) -> Path:
    if (path := Path(name)).is_absolute() or ".." in path.parts:
        raise InputError(f"its provenance names {name}, which lies outside the output folder.")
    return path
