"""The app's figures and its view in three dimensions, drawn from a finished test."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from morphosphere.core.arrays import Booleans
from morphosphere.core.mesh import part_of
from morphosphere.core.names import side_and_rest, sided_name
from morphosphere.interfaces.arguments.figures import Figures
from morphosphere.interfaces.nodes.plot_clusters import plot_clusters
from morphosphere.interfaces.nodes.plot_regions import plot_regions
from morphosphere.interfaces.nodes.plot_surfaces import plot_surfaces
from morphosphere.interfaces.nodes.slice_picture import slice_picture
from morphosphere.io import hemisphere, read_labels, read_map, read_surface
from morphosphere.pipelines.reports.glm.finished import FinishedTest
from morphosphere.pipelines.views.scenes import result_scales, shown_maps
from morphosphere.pipelines.views.surface_view import MOST_VERTICES, Part, surface_view
from morphosphere.plotting.anatomy import side_by_side
from morphosphere.plotting.orientation import lies_in_ras, turned_to_ras
from morphosphere.plotting.surfaces import Body
from morphosphere.workflows.group import Outcome, map_drawings

# A figure's name, and its files: the page's own first, and then those for print.
Drawn = tuple[str, list[Path]]


def write_figures(
    test: FinishedTest, outcome: Outcome, background: Path | None, axes: str | None, out_dir: Path
) -> dict[str, list[Path]]:
    """The nodes give their files fixed names, so each is renamed before the next is drawn."""
    written = {}
    with TemporaryDirectory(dir=out_dir) as scratch:
        for name, (shown, *finer) in _figures(test, outcome, background, axes, Path(scratch)):
            written[name] = [shown.replace(out_dir / f"{name}.png")]
            written[name] += [f.replace(out_dir / f"{name}_print{f.suffix}") for f in finer]
    return written


def _figures(
    test: FinishedTest, outcome: Outcome, background: Path | None, axes: str | None, out_dir: Path
) -> Iterator[Drawn]:
    files = test.outputs
    if test.meshes:
        pieces = [files["structures"]] if "structures" in files else None
        surfaces, endings = list(test.meshes.values()), list(test.meshes)
        names = None
        if list(map(hemisphere, surfaces)) != (sides := list(test.sides.values())):
            names = [sided_name(side, "surface") for side in sides]
        for name, own in map_drawings(files, outcome, endings, apart=bool(pieces)).items():
            own |= {"pieces": pieces, "names": names, "axes": axes}
            yield name, _files(plot_surfaces(surfaces, out_dir=out_dir, **own))
    elif "tested" in files:
        for name, own in map_drawings(files, outcome, [""]).items():
            maps = {key: own[key][0] for key in ("values", "p_values") if key in own}
            style = {key: own[key] for key in ("signed", "legend", "limit")}
            ground = background or files["tested"]
            yield name, _files(slice_picture(ground, out_dir=out_dir, **maps, **style))
    else:
        tables = files["model"], files["regions"]
        yield "forest", _files(plot_regions(*tables, out_dir=out_dir, legend=outcome.effect_legend))
    given: dict[str, Any] = {
        name: files.get(name) for name in ("model", "values", "visits", "peaks")
    }
    given |= {"legend": outcome.legend, "visit_legend": outcome.visit_legend}
    shown, finer = (plot_clusters(out_dir=out_dir, format=kind, **given) for kind in ("png", "pdf"))
    yield "scatter", [shown.scatter, finer.scatter]
    if shown.trajectories and finer.trajectories:
        yield "trajectories", [shown.trajectories, finer.trajectories]


def _files(figures: Figures) -> list[Path]:
    return [path for path in figures if path]


def view_of(test: FinishedTest, outcome: Outcome, axes: str | None) -> dict[str, Any]:
    """The page's ``scene``, if it can hold the meshes and mark them with the right directions."""
    files, bodies, shown, results = test.outputs, [], [], []
    for end, path in test.meshes.items():
        names = ("statistic", "p_corrected", "effect" if outcome.is_signed else "effect_size")
        tested = read_map(files["tested" + end]) > 0
        statistic, p, effect = (np.where(tested, read_map(files[n + end]), np.nan) for n in names)
        results.append(maps := shown_maps(statistic, p, effect, outcome.is_signed, outcome.units))
        for body, inside in _pieces(path, test.sides[end], files.get("structures")):
            bodies.append(body)
            shown.append([values[inside] for values in maps.values()])
    if not lies_in_ras(bodies := turned_to_ras(bodies, axes) if axes else bodies):
        return {"lacks_axes": True}
    if not bodies or max(body.mesh.n_vertices for body in bodies) > MOST_VERTICES:
        return {}
    parts = [
        Part(sided_name(body.side, body.name), body.mesh.faces, {"mesh": body.mesh.vertices}, own)
        for body, own in zip(side_by_side(bodies), shown, strict=True)
    ]
    return {"scene": surface_view(parts, result_scales(results))}


def _pieces(
    path: Path, hemi: str | None, structures: Path | None
) -> Iterator[tuple[Body, Booleans]]:
    """The mesh or its structures, without colours; and which of the vertices are each one's."""
    mesh = read_surface(path, topology="any")
    pieces: dict[tuple[str | None, str], Any] = {}
    if structures:
        labels = read_labels(structures)
        pieces = {side_and_rest(own.name): labels.keys == k for k, own in labels.regions.items()}
    whole = {(hemi, "surface"): np.ones(mesh.n_vertices, bool)}
    for (side, name), inside in (pieces or whole).items():
        yield Body(name, side, part_of(mesh, inside), np.empty(0)), inside
