"""What the surface views of subcortical structures show."""

from pathlib import Path
from typing import Any

from morphosphere.core.mesh import part_of
from morphosphere.core.names import in_words
from morphosphere.io.surfaces import read_labels, read_surface
from morphosphere.pipelines.store.status import Status
from morphosphere.pipelines.views.scenes import Published, result_maps, result_scales
from morphosphere.pipelines.views.surface_view import Part, surface_view

_SIDE_COLOURS = {"left": (120, 170, 215), "right": (240, 175, 110)}


def subject_shapes_scene(out_dir: Path, status: Status) -> dict[str, Any]:
    """A scan's fitted structures, coloured by their side."""
    files, parts = Published(out_dir, status), []
    for name in status["Maps"]:
        path = files.find("boundary.surf.gii", label=name, desc="spharm")
        mesh, words = read_surface(str(path), topology="any"), in_words(name)
        part = Part(words, mesh.faces, {"fitted": mesh.vertices})
        parts.append(part._replace(colour=_SIDE_COLOURS.get(words.split()[0], part.colour)))
    return surface_view(parts)


def group_shapes_scene(out_dir: Path, status: Status) -> dict[str, Any]:
    """A model's maps on the mean shapes."""
    files, parts = Published(out_dir, status), []
    mean = read_surface(str(files.find("boundary.surf.gii")), topology="any")
    labels, maps = read_labels(str(files.find("dseg.label.gii"))), result_maps(files, status)
    side = " (left, and right mirrored onto it)" if status["Measure"] == "asymmetry" else ""
    for key, region in labels.regions.items():
        if (own := labels.keys == key).any():
            mesh, shown = part_of(mean, own), [values[own] for values in maps.values()]
            name = in_words(region.name) + side
            parts.append(Part(name, mesh.faces, {"mean": mesh.vertices}, shown))
    return surface_view(parts, result_scales([maps]))
