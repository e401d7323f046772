from pathlib import Path
from typing import Annotated, NamedTuple


class Midthickness(NamedTuple):
    """A surface in the white one's order of vertices."""

    surface: Path


def midthickness(
    white: Annotated[Path, "White surface."],
    pial: Annotated[Path, "Pial surface, in the same vertex order."],
    *,
    out_dir: Path,
) -> Midthickness:
    """Make the surface halfway between white and pial."""
    from morphosphere.io import write_surface
    from morphosphere.io.surfaces import hemisphere, read_partner, read_surface, vertex_order

    inner = read_surface(white, topology="closed")
    outer = read_partner(pial, white, inner)
    middle = inner.with_vertices((inner.vertices + outer.vertices) / 2)
    order = vertex_order(white, pial)
    return Midthickness(
        write_surface(
            out_dir / "midthickness.surf.gii", middle, hemisphere(white, pial), order=order
        )
    )
