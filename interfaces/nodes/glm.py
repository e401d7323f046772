from pathlib import Path
from typing import Annotated, NamedTuple

from morphosphere.interfaces.arguments import Mask
from morphosphere.interfaces.signature import ListsFiles


class Inference(NamedTuple):
    t: Path
    p_fwe: Path
    effect: Path
    tested: Path
    coverage: Path
    t_right: Path | None
    p_fwe_right: Path | None
    effect_right: Path | None
    tested_right: Path | None
    coverage_right: Path | None
    design: Path
    peaks: Path
    regions: Path | None
    model: Path
    people: int
    left_out: str
    variables: str
    coverage_warning: str | None
    positive_means: str
    largest_t: float
    largest_effect: float
    least_p_fwe: float


def glm(
    table: Annotated[
        Path,
        "Table with a map in `path`, relative to it, and the covariates. Rows of one person, "
        "by `participant_id` or by sub-ID in the path, are averaged.",
        ListsFiles(("path", "path_right")),
    ],
    *,
    out_dir: Path,
    mesh: Annotated[Path, "Surface that the maps lie on."],
    formula: Annotated[str, "The model, such as 'group + age + sex'."],
    contrast: Annotated[str, "The term or column to test, such as group or group[patient]."],
    permutations: Annotated[int, "Permutations for the family-wise correction."] = 5000,
    seed: Annotated[int, "Seed of the permutations."] = 0,
    reference: Annotated[list[str] | None, "Reference levels, such as group=control."] = None,
    covariates: Annotated[Path | None, "Take covariates from here, by participant_id."] = None,
    mask: Mask = None,
    labels: Annotated[Path | None, "Regions of the mesh, to summarise the result by."] = None,
    mesh_right: Annotated[Path | None, "Surface for `path_right`; corrects over both."] = None,
    mask_right: Annotated[Path | None, "Mask for `path_right`."] = None,
) -> Inference:
    """Fit a linear model at every vertex, with two-sided family-wise p-values by permutation."""
    import numpy as np

    from morphosphere.interfaces import inference
    from morphosphere.interfaces.study import read_study
    from morphosphere.stats.permutation import permutation_test

    columns = ["path", "path_right"] if mesh_right else ["path"]
    study = read_study(table, columns, covariates, formula, contrast, reference or [])
    sheets = [inference.Sheet.read(mesh, mask, "", labels)]
    if mesh_right:
        sheets.append(inference.Sheet.read(mesh_right, mask_right, "_right"))
    data, design = inference.read_data(study, sheets), study.design
    test = permutation_test(
        data, design.matrix, design.tested, permutations=permutations, seed=seed
    )
    return Inference(
        **inference.write_results(out_dir, study, sheets, data, test),
        people=len(study.people),
        left_out="; ".join(f"{person} {why}" for person, why in study.left_out.items()) or "nobody",
        variables="; ".join(f"{name}: {text}" for name, text in design.variables.items()),
        positive_means=design.meaning,
        largest_t=np.abs(test.t).max(),
        largest_effect=np.abs(test.effect).max(),
        least_p_fwe=test.p_fwe.min(),
    )
