from pathlib import Path
from typing import Annotated, NamedTuple

from morphosphere.interfaces.engine.signature import ListsFiles


class Displacements(NamedTuple):
    """A table that lists a map of three columns for each surface."""

    maps: Annotated[Path, ListsFiles(("path",))]


def shape_vectors(
    table: Annotated[
        Path,
        "Table with an aligned mesh in `surface`, such as surfaces.tsv of shape-align.",
        ListsFiles(("surface",)),
    ],
    mean: Annotated[Path, "The mean surface, in the same vertex order."],
    *,
    out_dir: Path,
    structures: Annotated[
        Path | None,
        "structures.label.gii of shape-align. Each structure is then laid on its mean by least "
        "squares, the pose in which its points were matched.",
    ] = None,
) -> Displacements:
    """Map each surface's displacement from the mean in x, y and z, for Hotelling's test in glm."""
    from morphosphere.core.topology import require_same_faces
    from morphosphere.io import read_labels, read_surface, vertex_order, write_map
    from morphosphere.io.tables import write_records
    from morphosphere.studies.listed_files import read_listed
    from morphosphere.surface.shapes.placing import laid_on

    listed, reference = read_listed(table, "surface")[1], read_surface(mean, topology="any")
    keys = read_labels(structures, reference.n_vertices).keys if structures else None
    rows = []
    for row in listed:
        mesh = read_surface(path := row.file("surface"), topology="any")
        require_same_faces(reference, mesh, str(mean), str(path))
        file = out_dir / f"{path.name.split('.')[0]}_{row.index + 1}_vectors.func.gii"
        points = mesh.vertices if keys is None else laid_on(mesh.vertices, reference.vertices, keys)
        write_map(file, points - reference.vertices, order=vertex_order(mean, path))
        rows.append(row.cells_but("surface", "vtk") | {"path": file.name})
    return Displacements(write_records(out_dir / "vectors.tsv", rows))
