from pathlib import Path
from typing import Annotated

from morphosphere.interfaces.arguments.figures import Figures
from morphosphere.studies.glm.results import SUMMARY_VERSION


def plot_regions(
    model: Annotated[Path, "model.json of glm-regions, or a model's summary.json."],
    regions: Annotated[Path, "Its regions.tsv or structures.tsv."],
    *,
    out_dir: Path,
    legend: Annotated[str, "What the effect is, with its units."] = "Effect",
    standardised: Annotated[bool, "Draw the effect size, for regions that differ in size."] = False,
) -> Figures:
    """Draw a forest plot of each region's effect with its confidence limits."""
    from morphosphere.io.files import read_json
    from morphosphere.studies.glm.estimates import plot_estimates

    summary, path = read_json(model, SUMMARY_VERSION), out_dir / "forest.png"
    return Figures.of(plot_estimates(path, summary, regions, legend, standardised), pdf=True)
