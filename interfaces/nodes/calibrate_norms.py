from pathlib import Path
from typing import Annotated, NamedTuple

from morphosphere.interfaces.arguments import glm, norms
from morphosphere.interfaces.engine.signature import MODEL_FOLDER


class CalibratedNorm(NamedTuple):
    """Nothing in it names anyone."""

    model: Annotated[Path, MODEL_FOLDER]
    sites: str
    replaced: str | None
    left_out: str
    absent: str | None


def calibrate_norms(
    table: norms.PrivateTable,
    *,
    out_dir: Path,
    model: norms.Model,
    reference_group: norms.Group = None,
    id_column: norms.IdColumn = None,
    covariates: glm.CovariateFile = None,
    phenotypes: glm.Phenotypes = None,
    mesh: norms.Mesh = None,
    mask: norms.Mask = None,
    mesh_right: norms.MeshRight = None,
    mask_right: norms.MaskRight = None,
) -> CalibratedNorm:
    """Add new sites to a norm from a few of their controls, without the norm's own data.

    A norm that was fitted without --site becomes that of the one site in the table.
    """
    from morphosphere.core.errors import some_of
    from morphosphere.studies.glm.spaces.choice import SpaceFiles
    from morphosphere.studies.measurements import Measurements, TableOptions
    from morphosphere.studies.norms.fitting import calibrated, counted_reasons
    from morphosphere.studies.norms.reference import group_columns
    from morphosphere.studies.norms.stored import load_norm, save_norm

    stored, group = load_norm(model), reference_group or []
    files = SpaceFiles(None, mesh, mask, mesh_right=mesh_right, mask_right=mask_right)
    options = TableOptions(stored.places.files_for(table, files), id_column, covariates, phenotypes)
    measured = Measurements(table, options, stored.coding.variables, group_columns(group))
    new, sizes, refused = calibrated(stored, measured, group)
    earlier = new.coding.sites[: -len(sizes)]
    return CalibratedNorm(
        model=save_norm(out_dir, new),
        sites=some_of(f"{name or 'the site'} ({size} controls)" for name, size in sizes.items()),
        replaced=some_of(name for name in stored.coding.sites if name not in earlier) or None,
        left_out=counted_reasons(measured, refused),
        absent=stored.places.absent_from(measured),
    )
