from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from morphosphere.studies.glm.results import SUMMARY_VERSION


class ClusterPlots(NamedTuple):
    """``trajectories`` is drawn only if visits are given."""

    scatter: Path
    trajectories: Path | None


def plot_clusters(
    model: Annotated[Path, "model.json of glm."],
    values: Annotated[Path, "Its values.tsv."],
    *,
    out_dir: Path,
    visits: Annotated[Path | None, "Its visits.tsv, to draw each person's trajectory."] = None,
    peaks: Annotated[Path | None, "Its peaks.tsv, to name the clusters."] = None,
    legend: Annotated[str, "What the modelled values are, with their units."] = "Value",
    visit_legend: Annotated[str, "What each visit's values are."] = "Value",
    format: Annotated[Literal["png", "pdf"], "pdf keeps lines and text as vectors."] = "png",
) -> ClusterPlots:
    """Plot people's means in the strongest clusters against the tested variable, and in time."""
    from morphosphere.io.files import read_json
    from morphosphere.studies.glm.plots import ClusterPlotter

    plotter = ClusterPlotter(read_json(model, SUMMARY_VERSION), peaks)
    return ClusterPlots(
        plotter.scatter(values, out_dir / f"scatter.{format}", legend),
        visits and plotter.trajectories(visits, out_dir / f"trajectories.{format}", visit_legend),
    )
