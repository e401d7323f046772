from pathlib import Path
from typing import Annotated, NamedTuple

from morphosphere.interfaces.arguments import geometry
from morphosphere.interfaces.engine.signature import ListsFiles


class ArticulatedModel(NamedTuple):
    """``explained`` is the modes' share of the variance between people."""

    picture: Path
    table: Annotated[Path, ListsFiles(("path",))]
    mean: Path
    joints: Path
    modes: Path
    variances: Path
    left_out: Path
    levels: str
    people: int
    scans: int
    left_out_count: int
    explained: float


def articulated_model(
    table: Annotated[
        Path,
        "A row for each part of each scan: `participant_id`, `scan` or `session_id`, `level`, and "
        "NAME_x, NAME_y and NAME_z for three landmarks, in mm, RAS or LPS.",
    ],
    *,
    out_dir: Path,
    levels: Annotated[
        list[str] | None, "The chain, in order; if omitted, the vertebrae that most scans have."
    ] = None,
    landmarks: Annotated[
        list[str] | None, "Names of the centre, the left and the right; body left right if omitted."
    ] = None,
    by: Annotated[str | None, "Column whose groups' means are drawn as well."] = None,
    modes: geometry.ModeCount = None,
    method: geometry.ModeMethod = "tangent",
    length: geometry.Length = geometry.LENGTH_MM,
) -> ArticulatedModel:
    """Find the mean and modes of a chain of poses, such as a spine, and draw them.

    Each person counts once. points.tsv lists every scan's joints and scores, ready for
    manifold-test with --manifold se3.
    """
    from morphosphere.io import write_array
    from morphosphere.plotting.chains import draw_chains
    from morphosphere.studies.points import chain_outputs
    from morphosphere.studies.points.chains import read_chains
    from morphosphere.studies.points.modes import fit_modes, write_variances
    from morphosphere.studies.points.sets import Sample, write_left_out, write_points

    chains = read_chains(table, landmarks or ["body", "left", "right"], levels)
    sample = Sample.of("se3", chains.joints, length)
    people = chain_outputs.people_means(chains, sample, range(len(chains.visits)))
    model = fit_modes(sample.manifold, people, method, modes)
    mean, panels = sample.as_stored(model.mean_), chain_outputs.mode_ends(sample, model)
    if by:
        panels[f"By {by}"] = chain_outputs.means_by(chains, sample, by)
    scores = {
        f"mode_{n + 1}": own for n, own in enumerate(model.transform(sample.points).T.tolist())
    }
    tangents = sample.manifold.tangent(model.mean_, model.components_)
    picture, title = out_dir / "model.png", f"Mean of {len(chains.joints):,} scans"
    return ArticulatedModel(
        picture=draw_chains(picture, mean, chains.levels, chains.landmarks, title, panels),
        table=write_points(out_dir, sample.stored, chains.visits, chains.cells | scores),
        mean=write_array(out_dir / "mean.npy", mean),
        joints=chain_outputs.write_joints(out_dir / "joints.tsv", chains, sample, mean, people),
        modes=write_array(out_dir / "modes.npy", sample.as_stored(tangents)),
        variances=write_variances(out_dir / "variances.tsv", model),
        left_out=write_left_out(out_dir, chains.left_out),
        levels=" ".join(chains.levels),
        people=len(people),
        scans=len(chains.visits),
        left_out_count=len(chains.left_out),
        explained=model.explained_variance_ratio_.sum(),
    )
