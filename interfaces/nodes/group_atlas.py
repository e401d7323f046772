from pathlib import Path
from typing import Annotated, NamedTuple

from morphosphere.interfaces.arguments.common import Density


class GroupAtlas(NamedTuple):
    labels: Path


def group_atlas(
    *,
    out_dir: Path,
    labels: Annotated[list[Path], "Subjects' parcellations of one hemisphere."],
    spheres: Annotated[list[Path], "Their registered spheres, in the same order."],
    density: Density = "41k",
) -> GroupAtlas:
    """Give each vertex of the template the region that most subjects have there, by name."""
    import numpy as np

    from morphosphere.core.errors import InputError
    from morphosphere.core.labels import UNASSIGNED, Labels
    from morphosphere.io.gifti import write_labels
    from morphosphere.io.surface_names import FSAVERAGE
    from morphosphere.io.surfaces import hemisphere, read_labels
    from morphosphere.studies.surfaces.resamplers import resampler_between

    if len(labels) != len(spheres):
        raise InputError(f"{len(labels)} parcellations need as many spheres, not {len(spheres)}.")
    side, unnamed = hemisphere(*labels, *spheres, ordered=False), UNASSIGNED
    regions, votes = {unnamed.name: unnamed}, dict[str, np.ndarray]()
    for parcellation, sphere in zip(labels, spheres, strict=True):
        resampler = resampler_between(sphere, None, density)
        own = read_labels(parcellation, resampler.source.n_vertices, side)
        for key in np.unique(keys := resampler.labels(own.keys)).tolist():
            name = (region := own.regions.get(key, unnamed)).name
            regions.setdefault(name, region)
            votes[name] = votes.get(name, 0) + (keys == key).astype(np.int32)
    winners = np.argmax([votes.get(name, 0 * keys) for name in regions], axis=0)
    atlas = Labels(winners, dict(enumerate(regions.values())))
    return GroupAtlas(write_labels(out_dir / "dseg.label.gii", atlas, side, order=FSAVERAGE))
