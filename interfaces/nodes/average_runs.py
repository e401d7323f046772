from pathlib import Path
from typing import Annotated, NamedTuple


class AveragedRuns(NamedTuple):
    """``correlation`` is that of the two runs whose detail agrees least."""

    average: Path
    runs: int
    largest_shift_mm: float
    correlation: float


def average_runs(
    images: Annotated[list[Path], "Two or more scans of one head, with the same contrast."],
    *,
    out_dir: Path,
) -> AveragedRuns:
    """Align repeated scans rigidly in their mean pose, and average them."""
    from morphosphere.io import read_image, write_image
    from morphosphere.registration import average_runs as average

    found = average([read_image(image) for image in images], [str(image) for image in images])
    return AveragedRuns(
        average=write_image(out_dir / "average.nii.gz", found.image),
        runs=len(images),
        largest_shift_mm=float(found.shifts.max()),
        correlation=found.correlation,
    )
