"""Read surfaces with their maps, and colour them on one scale."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError
from morphosphere.core.mesh import part_of
from morphosphere.core.names import side_and_rest
from morphosphere.io import hemisphere, read_labels, read_single_map, read_surface
from morphosphere.plotting.colours import ColourScale, colour_scale, greys, region_colours
from morphosphere.plotting.surfaces import Body
from morphosphere.studies.surfaces.masked_maps import read_masked

_LEAST_HEMISPHERE_MM = 100


class Layers(NamedTuple):
    """A surface, and the files that lie on its vertices."""

    surface: Path
    values: Path | None = None
    labels: Path | None = None
    mask: Path | None = None
    p_values: Path | None = None
    shading: Path | None = None


def painted(
    layers: Sequence[Layers], legend: str, signed: bool, limit: float | None, alpha: float
) -> tuple[list[Body], ColourScale | None]:
    """The bodies have no names yet. There is a scale if they have values."""
    bodies = [_ground(own) for own in layers]
    maps = [
        read_masked(own.values, body.mesh, own.mask, body.side, single=True)
        for own, body in zip(layers, bodies, strict=True)
        if own.values
    ]
    if not maps:
        return bodies, None
    scale = colour_scale(np.concatenate(maps), legend, signed=signed, limit=limit and abs(limit))
    shown = [_thresholded(*own, alpha) for own in zip(maps, layers, bodies, strict=True)]
    return [
        body._replace(colours=scale.colours(values, body.colours))
        for body, values in zip(bodies, shown, strict=True)
    ], scale.showing(np.concatenate(shown))


def _ground(own: Layers) -> Body:
    mesh, side = read_surface(own.surface, topology="any"), hemisphere(*own)
    size = mesh.n_vertices
    colours = greys(
        read_single_map(own.shading, size, side) > 0 if own.shading else np.zeros(size, bool)
    )
    if own.labels:
        colours = region_colours(read_labels(own.labels, size, side), colours)
    return Body("", side, mesh, colours)


def _thresholded(values: Floats, own: Layers, body: Body, alpha: float) -> Floats:
    if not own.p_values:
        return values
    p = read_single_map(own.p_values, body.mesh.n_vertices, body.side)
    return np.where(p <= alpha, values, np.nan)


def named(body: Body, name: str, source: Path) -> Body:
    """A side in the name must agree with that of the ``source`` file."""
    side, rest = side_and_rest(name)
    if side and body.side not in (side, None):
        raise InputError(f"{source} is on the other side than its name, {name}, says.")
    return body._replace(name=rest, side=side or body.side)


def pieces_of(body: Body, pieces: Path) -> Iterator[Body]:
    """The structures into which labels divide it."""
    labels = read_labels(pieces, body.mesh.n_vertices)
    for key, region in labels.regions.items():
        if (own := labels.keys == key)[body.mesh.faces].all(axis=1).any():
            piece = body._replace(mesh=part_of(body.mesh, own), colours=body.colours[own])
            yield named(piece, region.name, pieces)


def usual_name(body: Body, surface: Path) -> str:
    """The file's BIDS label, or else its name, unless it is as large as a hemisphere."""
    if label := re.search(r"(?:^|_)label-([^_.]+)", surface.name):
        return label[1]
    if body.side and np.ptp(body.mesh.vertices, axis=0).max() > _LEAST_HEMISPHERE_MM:
        return "hemisphere"
    return re.sub(r"(\.surf)?\.\w+$", "", surface.name)
