from pathlib import Path
from typing import Annotated, NamedTuple

from morphosphere.interfaces.arguments.common import Mask


class RegionalTable(NamedTuple):
    """The table, and the parcellation as GIFTI."""

    table: Path
    labels: Path


def regions(
    surface: Annotated[Path, "Surface whose areas weight the means."],
    labels: Annotated[Path, "Parcellation: .annot, .label.gii or .dlabel.nii."],
    *,
    out_dir: Path,
    maps: Annotated[list[Path] | None, "Per-vertex maps to summarise."] = None,
    names: Annotated[list[str] | None, "A column name for each map; else the file's."] = None,
    amounts: Annotated[list[str] | None, "Names of maps to sum, such as a volume."] = None,
    mask: Mask = None,
    thickness: Annotated[Path | None, "Thickness, for the columns of aparc.stats."] = None,
    volume: Annotated[Path | None, "The map of grey-volume, for those columns."] = None,
    indices: Annotated[
        list[Path] | None,
        "For those columns, the maps of folding-indices: rectified_mean, rectified_gaussian, "
        "folding and curvature, in this order.",
    ] = None,
) -> RegionalTable:
    """Tabulate each region's area, and each map's area-weighted mean and deviation, or sum.

    With --thickness, --volume or --indices, columns in FreeSurfer's definitions follow.
    """
    from morphosphere.core.errors import InputError
    from morphosphere.io import surfaces, write_labels, write_table
    from morphosphere.studies.surfaces.freesurfer_columns import freesurfer_columns
    from morphosphere.studies.surfaces.map_names import named_maps
    from morphosphere.studies.surfaces.masked_maps import read_masked
    from morphosphere.surface import summarise_regions

    named = named_maps(maps or [], names)
    if unknown := [name for name in amounts or [] if name not in named]:
        raise InputError(f"--amounts names {unknown[0]}, but the maps are: {', '.join(named)}.")
    mesh = surfaces.read_surface(surface, topology="any")
    side = surfaces.hemisphere(
        surface, labels, mask, *named.values(), thickness, volume, *(indices or [])
    )
    parcels = surfaces.read_labels(labels, mesh.n_vertices, side).without_negative_keys()
    data = {name: read_masked(path, mesh, mask, side) for name, path in named.items()}
    inside = surfaces.read_mask(mask, mesh.n_vertices, side) if mask else None
    header = ["index", "name", "vertices", "area_mm2"]
    columns = [
        (name, moment)
        for name in named
        for moment in (["sum"] if name in (amounts or []) else ["mean", "sd"])
    ]
    own = freesurfer_columns(mesh, parcels, side, inside, thickness, volume, indices or [])
    header += [*(f"{name}_{moment}" for name, moment in columns), *own]
    rows = [
        [row.key, row.name, row.vertices, row.area]
        + [{"mean": row.means, "sd": row.deviations, "sum": row.sums}[m][n] for n, m in columns]
        + [cells.get(row.key, 0 if name == "numvert" else None) for name, cells in own.items()]
        for row in summarise_regions(mesh, parcels, data, inside)
    ]
    order = surfaces.vertex_order(surface, labels)
    return RegionalTable(
        write_table(out_dir / "regions.tsv", header, rows),
        write_labels(out_dir / "dseg.label.gii", parcels, side, order=order),
    )
