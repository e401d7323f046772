from pathlib import Path
from typing import Annotated, NamedTuple

from morphosphere.core.errors import InputError
from morphosphere.interfaces.engine.signature import MODEL_FOLDER


class Segmented(NamedTuple):
    """``flags`` says why a result is flagged. Only the built-in model gives the last two."""

    labels: Path
    lookup: Path
    probabilities: Path
    uncertainty: Path
    volumes: Path
    picture: Path
    volume_mm3: float
    centre_x_mm: float | None
    correlation: float
    mean_uncertainty_bits: float
    relative_gradient: float
    flagged: bool
    failed: bool
    flags: str
    intracranial_mm3: float | None
    skull_stripped: bool | None


def segment(
    image: Annotated[Path, "Scan, in NIfTI, MGH or NRRD: a whole head, a crop or a slice."],
    *,
    out_dir: Path,
    model: Annotated[
        Path | None,
        "Folder that train-segmentation wrote. Default: the built-in model of the subcortex.",
        MODEL_FOLDER,
    ] = None,
    mirror: Annotated[bool, "Find the mirror image: the other side of a one-sided model."] = False,
    both_sides: Annotated[bool, "Find both, with the mirror image's labels 1000 higher."] = False,
    strict: Annotated[bool, "Stop with an error if the scan fails, and write nothing."] = False,
) -> Segmented:
    """Label the subcortex of a T1-weighted head, or any scan with a model of your own."""
    from morphosphere.io import read_image, write_image, write_table
    from morphosphere.io.files import naming
    from morphosphere.plotting import write_outlines
    from morphosphere.segmentation import segment_image
    from morphosphere.segmentation.both_sides import BothSides, segment_both_sides
    from morphosphere.segmentation.heads.segmenting import HeadSegmentation
    from morphosphere.segmentation.rasters import Grid
    from morphosphere.segmentation.segmenting import Segmentation
    from morphosphere.studies import load_segmentation_model, segment_head

    if mirror and both_sides:
        raise InputError("--both-sides includes the mirror image. Drop --mirror.")
    if not model and (mirror or both_sides):
        raise InputError(
            "the built-in model finds both sides. --mirror and --both-sides need --model."
        )
    trained, scan = load_segmentation_model(model.parent) if model else None, read_image(image)
    found: Segmentation | BothSides | HeadSegmentation
    head = None
    with naming(image):
        if trained is None:
            found = head = segment_head(scan)
        elif both_sides:
            found = segment_both_sides(scan, trained)
        else:
            found = segment_image(scan, trained, mirror=mirror)
    if strict and found.failed:
        raise InputError(f"{image} cannot be labelled: it is {'; '.join(found.flags)}.")
    labels, numbers, names = found.labels, found.numbers, found.names
    sizes = zip(numbers, names, found.volumes, found.expected_volumes, strict=True)
    points = Grid(labels.grid, labels.affine).positions(labels.values)
    return Segmented(
        labels=write_image(out_dir / "dseg.nii.gz", labels),
        lookup=write_table(
            out_dir / "dseg.tsv", ("index", "name"), zip(numbers, names, strict=True)
        ),
        probabilities=write_image(out_dir / "probseg.nii.gz", found.probabilities),
        uncertainty=write_image(out_dir / "uncertainty.nii.gz", found.uncertainty),
        volumes=write_table(
            out_dir / "volumes.tsv", ("index", "name", "volume_mm3", "expected_volume_mm3"), sizes
        ),
        picture=write_outlines(out_dir / "segmentation.png", scan, labels, numbers),
        volume_mm3=float(found.volumes.sum()),
        centre_x_mm=float(points[:, 0].mean()) if len(points) else None,
        correlation=found.measures["correlation"],
        mean_uncertainty_bits=found.measures["uncertainty"],
        relative_gradient=found.minimum.relative_gradient,
        flagged=bool(found.flags),
        failed=found.failed,
        flags="; ".join(found.flags) or "none",
        intracranial_mm3=head.intracranial_mm3 if head else None,
        skull_stripped=head.skull_stripped if head and not head.failed else None,
    )
