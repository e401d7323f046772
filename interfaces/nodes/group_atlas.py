from pathlib import Path
from typing import Annotated, NamedTuple

from morphosphere.interfaces.arguments.common import Density, Target


class GroupAtlas(NamedTuple):
    """Labels in the grid's order of vertices."""

    labels: Path


def group_atlas(
    *,
    out_dir: Path,
    labels: Annotated[list[Path], "Subjects' parcellations of one hemisphere."],
    spheres: Annotated[list[Path], "Their registered spheres, in the same order."],
    density: Density = "41k",
    target: Target = None,
) -> GroupAtlas:
    """Give each vertex of the template the region that most subjects have there, by name."""
    from morphosphere.core.errors import InputError
    from morphosphere.io import hemisphere, write_labels
    from morphosphere.studies.surfaces.resamplers import majority_labels, order_reached

    if len(labels) != len(spheres):
        raise InputError(f"{len(labels)} parcellations need as many spheres, not {len(spheres)}.")
    side = hemisphere(*labels, *spheres, ordered=False)
    atlas = majority_labels(labels, spheres, density, side, target)
    order = order_reached(spheres[0], target)
    return GroupAtlas(write_labels(out_dir / "dseg.label.gii", atlas, side, order=order))
