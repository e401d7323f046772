from pathlib import Path
from typing import Annotated, NamedTuple


class ShapeSummary(NamedTuple):
    """A row and a view for each shape."""

    table: Path
    picture: Path


def shape_summary(
    *,
    out_dir: Path,
    coefficients: Annotated[list[Path], "Coefficients from shape-fit."],
    names: Annotated[list[str], "A name for each."],
) -> ShapeSummary:
    """Tabulate the volume, area and power spectrum of some shapes, and draw them."""
    import numpy as np

    from morphosphere.core.errors import InputError
    from morphosphere.core.icosphere import icosphere
    from morphosphere.core.names import plain
    from morphosphere.io import read_coefficients, write_table
    from morphosphere.plotting import Panel, signed_scale, write_sheet
    from morphosphere.surface import evaluate_spharm, spharm_geometry
    from morphosphere.surface.shapes.series import enclosed_volume, power_spectrum

    shapes = [read_coefficients(path) for path in coefficients]
    if len(names) != len(shapes) or len({shape.degree for shape in shapes}) != 1:
        raise InputError(f"give {len(shapes)} names, for {len(shapes)} shapes of one degree.")
    grid, rows, panels = icosphere(4), [], []
    curvatures = []
    scale = signed_scale(0.5, "Mean curvature (1/mm), seen from above")
    for name, shape in zip(names, shapes, strict=True):
        found = spharm_geometry(shape, grid.vertices, single=True)
        area = found.area_element @ grid.vertex_areas
        rows.append([name, enclosed_volume(shape), area, *power_spectrum(shape)])
        mesh = grid.with_vertices(evaluate_spharm(shape, grid.vertices))
        curvatures.append(found.curvature.mean)
        panels.append(Panel(plain(name), mesh, scale.colours(found.curvature.mean)))
    scale = scale.showing(np.array(curvatures))
    powers = [f"power_{degree + 1}" for degree in range(shapes[0].degree)]
    return ShapeSummary(
        write_table(out_dir / "shapes.tsv", ["name", "volume_mm3", "area_mm2", *powers], rows),
        write_sheet(out_dir / "shapes.png", panels, columns=6, size=200, scale=scale),
    )
