from pathlib import Path
from typing import Annotated

from morphosphere.interfaces.arguments.common import Thickness


def thickness(
    white: Annotated[Path, "White surface."],
    pial: Annotated[Path, "Pial surface, in the same vertex order."],
    *,
    out_dir: Path,
) -> Thickness:
    """Measure cortical thickness, in mm, between white and pial meshes."""
    from morphosphere.io import write_map
    from morphosphere.io.surfaces import hemisphere, read_partner, read_surface, vertex_order
    from morphosphere.surface import mesh_thickness

    inner = read_surface(white, topology="any")
    values = mesh_thickness(inner, read_partner(pial, white, inner))
    order = vertex_order(white, pial)
    return Thickness(
        write_map(out_dir / "thickness.shape.gii", values, hemisphere(white, pial), order=order)
    )
