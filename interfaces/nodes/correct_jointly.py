from pathlib import Path
from typing import Annotated, NamedTuple


class JointlyCorrected(NamedTuple):
    """The counts are of vertices, voxels or regions with p <= 0.05, before and after."""

    p_joint: Path | None
    p_joint_right: Path | None
    peaks: Path | None
    regions: Path | None
    models: int
    models_resampled_alike: int
    significant_alone: int
    significant_jointly: int
    least_p_joint: float


def correct_jointly(
    resamples: Annotated[Path, "resamples.json of the model whose p-values are corrected."],
    *,
    out_dir: Path,
    others: Annotated[list[Path], "resamples.json of each other model in the family."],
    p: Annotated[Path | None, "The model's map or image of corrected p, such as p_fwe."] = None,
    p_right: Annotated[Path | None, "The same for its right hemisphere."] = None,
    peaks: Annotated[Path | None, "Its peaks.tsv, which gains the column p_joint."] = None,
    regions: Annotated[Path | None, "Its regions.tsv, which gains that too."] = None,
) -> JointlyCorrected:
    """Correct one model's p-values over a family of models, such as those of thickness and area.

    Models of the same people, with the same seed and number of resamples, cost less the more
    they go together. Any others count as in Bonferroni's correction.
    """
    import numpy as np

    from morphosphere.core.errors import InputError
    from morphosphere.studies.glm.joint_results import JointFamily
    from morphosphere.studies.glm.results import ALPHA

    if not (p or regions) or (p_right and not p):
        raise InputError("give the model's corrected p as --p or, for regions, as --regions.")
    family = JointFamily.read(resamples, others)
    maps = {"p_joint": p, "p_joint_right": p_right}
    tables = {"peaks": peaks, "regions": regions}
    done = {name: family.correct_map(path, out_dir / name) for name, path in maps.items() if path}
    counted = list(done) or ["regions"]
    done |= {
        name: family.correct_table(path, out_dir / f"joint_{name}.tsv")
        for name, path in tables.items()
        if path
    }
    alone = np.concatenate([done[name].alone for name in counted])
    joint = np.concatenate([done[name].joint for name in counted])
    return JointlyCorrected(
        **{name: done[name].path if name in done else None for name in maps | tables},
        models=1 + len(others),
        models_resampled_alike=family.resampled_alike,
        significant_alone=int((alone <= ALPHA).sum()),
        significant_jointly=int((joint <= ALPHA).sum()),
        least_p_joint=float(joint.min(initial=1)),
    )
