from pathlib import Path
from typing import Annotated, NamedTuple


class Mosaicked(NamedTuple):
    """``placed`` counts frames, and ``not_placed`` names the others."""

    mosaic: Path
    coverage: Path
    picture: Path
    frames: Path
    registrations: Path
    placed: int
    not_placed: str
    accuracy: str


def mosaic(
    frames: Annotated[list[Path], "Overlapping frames: NIfTI slices, PNG, or TIFF with any pages."],
    *,
    out_dir: Path,
    pixel_size: Annotated[float, "Of PNG and TIFF frames, in mm."] = 1.0,
) -> Mosaicked:
    """Join overlapping 2D frames into one image, by the consensus of their rigid registrations.

    frames.tsv has the RAS matrix that takes points of the mosaic to each frame.
    """
    import math

    from morphosphere.core.errors import InputError, some_of
    from morphosphere.io import write_image, write_table
    from morphosphere.io.frames import read_frames
    from morphosphere.plotting.images import draw_slice
    from morphosphere.registration import build_mosaic
    from morphosphere.studies.points.consensus_tables import summary, write_errors

    if not 0 < pixel_size < math.inf:
        raise InputError(f"pixel-size must be above 0, not {pixel_size}.")
    names, slices = [], []
    for path in frames:
        slices += (pages := read_frames(path, pixel_size))
        names += [
            f"{path.name} page {n + 1}" if pages[1:] else path.name for n in range(len(pages))
        ]
    found = build_mosaic(slices)
    header = ["frame", *(f"m{row}{column}" for row in "123" for column in "1234")]
    matrices = found.transforms[:, :3].reshape(-1, 12).round(9).tolist()
    rows = ([name, *matrix] for name, matrix in zip(names, matrices, strict=True))
    return Mosaicked(
        mosaic=write_image(out_dir / "mosaic.nii.gz", found.image),
        coverage=write_image(out_dir / "coverage.nii.gz", found.coverage),
        picture=draw_slice(out_dir / "mosaic.png", found.image),
        frames=write_table(out_dir / "frames.tsv", header, rows),
        registrations=write_errors(
            out_dir / "errors.tsv", names, found.pairs, ["cr"] * len(found.pairs), found.consensus
        ),
        placed=int(found.placed.sum()),
        not_placed=some_of(n for n, placed in zip(names, found.placed, strict=True) if not placed)
        or "none",
        accuracy=summary(found.consensus),
    )
