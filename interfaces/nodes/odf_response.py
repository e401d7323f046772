from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from morphosphere.interfaces.arguments import diffusion
from morphosphere.interfaces.engine.signature import ListsFiles


class MeanResponses(NamedTuple):
    """Files in MRtrix's format. ``members`` says how far each scan lies from the mean."""

    response: Path
    gm_response: Path | None
    csf_response: Path | None
    curves: Path
    members: Path
    scans: int
    left_out: str | None
    warnings: str | None


def odf_response(
    table: Annotated[
        Path,
        "Table with a diffusion scan in `path`, its gradients in `bval` and `bvec` or in `grad`, "
        "and perhaps a `mask`, all relative to it.",
        ListsFiles(("path", "bval", "bvec", "grad", "mask")),
    ],
    *,
    out_dir: Path,
    model: Annotated[Literal["csd", "msmt"], "The model that will use them."] = "msmt",
    shell: diffusion.ShellChoice = None,
    b0_threshold: diffusion.B0Threshold = 100.0,
) -> MeanResponses:
    """Estimate each scan's responses, and average them for a cohort's fibre ODFs."""
    from morphosphere.core.errors import some_of
    from morphosphere.diffusion.fibres.checks import response_faults
    from morphosphere.io.tables import write_records
    from morphosphere.plotting.responses import write_response_curves
    from morphosphere.studies.diffusion.responses import cohort_responses, write_responses

    cohort = cohort_responses(table, model, shell, b0_threshold)
    own = list(cohort.own.values())
    return MeanResponses(
        **write_responses(out_dir, cohort.mean),
        curves=write_response_curves(out_dir / "responses.png", cohort.mean, own, "each scan"),
        members=write_records(out_dir / "members.tsv", cohort.members()),
        scans=len(own),
        left_out=some_of(sorted(cohort.left_out)) or None,
        warnings=" ".join(response_faults(cohort.mean)) or None,
    )
