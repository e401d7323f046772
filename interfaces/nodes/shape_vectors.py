from pathlib import Path
from typing import Annotated, NamedTuple

from morphosphere.interfaces.engine.signature import ListsFiles


class Displacements(NamedTuple):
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
    from morphosphere.io.gifti import write_map
    from morphosphere.io.surfaces import read_labels, read_surface
    from morphosphere.io.tables import read_table, write_records
    from morphosphere.surface.shapes.placing import laid_on

    listed, reference, rows = read_table(table, "surface"), read_surface(mean, topology="any"), []
    others = [name for name in listed.columns if name not in (listed.find("surface"), "vtk")]
    keys = read_labels(structures, reference.n_vertices).keys if structures else None
    for row, name in enumerate(listed["surface"]):
        mesh = read_surface(path := table.parent / str(name), topology="any")
        require_same_faces(reference, mesh, str(mean), str(path))
        file = out_dir / f"{path.name.split('.')[0]}_{row + 1}_vectors.func.gii"
        points = mesh.vertices if keys is None else laid_on(mesh.vertices, reference.vertices, keys)
        write_map(file, points - reference.vertices)
        rows.append({name: listed[name][row] for name in others} | {"path": file.name})
    return Displacements(write_records(out_dir / "vectors.tsv", rows))
