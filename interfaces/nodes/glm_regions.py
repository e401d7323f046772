from pathlib import Path
from typing import Annotated, Literal

from morphosphere.interfaces.arguments import glm as model
from morphosphere.studies.glm.results import Inference, InferenceSettings


def glm_regions(
    table: Annotated[Path, "Table with a row for each scan and a column for each region."],
    *,
    out_dir: Path,
    columns: Annotated[list[str], "The regions' columns, by name or by pattern such as 'lh_*'."],
    formula: model.Formula,
    contrast: model.Contrast,
    id_column: Annotated[str | None, "Column of IDs, if it is not participant_id."] = None,
    permutations: model.Permutations = 5000,
    seed: model.Seed = 0,
    correction: Annotated[Literal["max", "fdr"], "What decides significance."] = "max",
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
) -> Inference:
    """Fit a linear model to columns of a table, such as aparcstats2table's, corrected over all."""
    from morphosphere.studies import Question, infer
    from morphosphere.studies.design.exclusions import ExclusionList
    from morphosphere.studies.design.listing import read_regional_listing, read_sources
    from morphosphere.studies.design.study import assemble_study
    from morphosphere.studies.glm.spaces.regions import RegionSpace

    question = Question(
        formula, contrast, reference or [], blocks, time, change, whole_blocks, ignore_columns or []
    )
    sources = read_sources(covariates, phenotypes)
    exclusions = ExclusionList(exclude, sources) if exclude else None
    listing, names = read_regional_listing(
        table, columns, id_column, question.variables, exclusions
    )
    study = assemble_study(listing, sources, question)
    settings = InferenceSettings(permutations, seed, correction, variance, shuffle)
    return infer(out_dir, study, RegionSpace([(None, name) for name in names]), settings)
