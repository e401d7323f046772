from pathlib import Path
from typing import Annotated

from morphosphere.interfaces.arguments import glm as model
from morphosphere.interfaces.engine.signature import ListsFiles
from morphosphere.studies.glm.results import CorrectionName, Inference, InferenceSettings


def glm(
    table: Annotated[
        Path,
        "Table with a map, image or table of regions in `path`, relative to it, and the "
        "covariates. Rows of one person are told by `participant_id` or by sub-ID in the path. "
        "For any number of meshes, give each scan a row for each, with its surface in `mesh`.",
        ListsFiles(("path", "path_right", "mesh")),
    ],
    *,
    out_dir: Path,
    formula: model.Formula,
    contrast: model.Contrast,
    mesh: Annotated[Path | None, "Surface that the maps lie on. Omit it for images."] = None,
    columns: Annotated[list[str] | None, "For tables of regions, the column(s) to test."] = None,
    permutations: model.Permutations = 5000,
    seed: model.Seed = 0,
    correction: Annotated[CorrectionName, "What decides significance."] = "max",
    cluster_p: Annotated[float, "Uncorrected p at which clusters are formed."] = 0.001,
    reference: model.References = None,
    covariates: model.CovariateFile = None,
    phenotypes: model.Phenotypes = None,
    exclude: model.Exclude = None,
    variance: model.Variance = "auto",
    shuffle: model.Shuffle = "auto",
    blocks: model.Blocks = None,
    whole_blocks: model.WholeBlocks = False,
    ignore_columns: model.IgnoredColumns = None,
    time: model.Time = None,
    change: model.Change = None,
    components: model.Components = None,
    mask: Annotated[
        Path | None, "Vertices or voxels to use. If omitted, a medial wall of zeros is left out."
    ] = None,
    labels: Annotated[Path | None, "Regions of the mesh or image, to name the results by."] = None,
    lookup: Annotated[Path | None, "Names of an image's labels: a dseg.tsv or a LUT."] = None,
    mesh_right: Annotated[Path | None, "Surface for `path_right`; corrects over both."] = None,
    mask_right: Annotated[Path | None, "Mask for `path_right`."] = None,
    labels_right: Annotated[Path | None, "Regions for `path_right`."] = None,
) -> Inference:
    """Fit a linear model at every vertex, voxel or region, with corrected p-values by resampling.

    Maps with several columns, and images with a fourth axis, hold a vector at each place.
    """
    from morphosphere.studies import infer, read_listing
    from morphosphere.studies.design.exclusions import ExclusionList
    from morphosphere.studies.design.listing import read_sources
    from morphosphere.studies.design.meshes import MESH, by_mesh
    from morphosphere.studies.design.study import Question, assemble_study
    from morphosphere.studies.glm.spaces.choice import SpaceFiles

    question = Question(
        formula, contrast, reference or [], blocks, time, change, whole_blocks, ignore_columns or []
    )
    sources, meshes = read_sources(covariates, phenotypes), None
    listing = read_listing(table).without(ExclusionList(exclude, sources) if exclude else None)
    if listing.source.table.find(MESH) and not (columns or mesh):
        listing, meshes = by_mesh(listing)
    study = assemble_study(listing, sources, question)
    files = SpaceFiles(columns, mesh, mask, labels, lookup, mesh_right, mask_right, labels_right)
    space = files.space_of(table, study.scans, meshes)
    settings = InferenceSettings(
        permutations, seed, correction, variance, shuffle, cluster_p, components
    )
    return infer(out_dir, study, space, settings)
