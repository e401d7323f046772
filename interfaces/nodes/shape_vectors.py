from pathlib import Path
from typing import Annotated, NamedTuple

from morphosphere.interfaces.signature import ListsFiles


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
) -> Displacements:
    """Map each surface's displacement from the mean in x, y and z, for Hotelling's test in glm."""
    from morphosphere.core.topology import require_same_faces
    from morphosphere.io.gifti import write_map
    from morphosphere.io.surfaces import read_surface
    from morphosphere.io.tables import read_table, write_records

    listed, reference, rows = read_table(table, "surface"), read_surface(mean, topology="any"), []
    others = [name for name in listed.columns if name not in (listed.find("surface"), "vtk")]
    for row, name in enumerate(listed["surface"]):
        mesh = read_surface(path := table.parent / str(name), topology="any")
        require_same_faces(reference, mesh, str(mean), str(path))
        file = out_dir / f"{path.name.split('.')[0]}_{row + 1}_vectors.func.gii"
        write_map(file, mesh.vertices - reference.vertices)
        rows.append({name: listed[name][row] for name in others} | {"path": file.name})
    return Displacements(write_records(out_dir / "vectors.tsv", rows))
