from pathlib import Path
from typing import Annotated, Literal, NamedTuple, get_args

from morphosphere.interfaces.engine.signature import ListsFiles

_MAX_IMAGES = 40


class RegisteredPairs(NamedTuple):
    """The table lists an ITK transform for each pair and metric."""

    table: Annotated[Path, ListsFiles(("path",))]
    registrations: int


def register_pairs(
    images: Annotated[list[Path], "Images of one rigid thing, such as one person's head."],
    *,
    out_dir: Path,
    metrics: Annotated[
        list[Literal["mi", "cr", "bcr"]] | None, "Measures to register by; all three if omitted."
    ] = None,
) -> RegisteredPairs:
    """Register every image rigidly to every other, both ways, for bronze-standard."""
    import itertools

    from morphosphere.core.errors import ConvergenceError, InputError
    from morphosphere.io import read_image, write_affine, write_table
    from morphosphere.io.files import naming
    from morphosphere.registration import register_images
    from morphosphere.registration.pyramid import moments, prepared
    from morphosphere.registration.similarity import Metric

    if not 2 <= len(set(images)) == len(images) <= _MAX_IMAGES:
        raise InputError(f"give 2 to {_MAX_IMAGES} images, each once; not {len(images)}.")
    names = [path.name for path in images]
    if len(set(names)) < len(names):
        names = [f"{number + 1}:{name}" for number, name in enumerate(names)]
    volumes, centres, rows = [read_image(path) for path in images], [], []
    for path, volume in zip(images, volumes, strict=True):
        with naming(path):
            centres.append(moments(prepared(volume, "given"))[0].tolist())
    for fixed, moving in itertools.permutations(range(len(images)), 2):
        for metric in (each for each in get_args(Metric) if not metrics or each in metrics):
            try:
                found = register_images(volumes[fixed], volumes[moving], metric=metric)
            except (InputError, ConvergenceError) as error:
                pair = f"{names[moving]} cannot be registered to {names[fixed]}"
                raise type(error)(f"{pair}: {error}") from None
            path = write_affine(
                out_dir / f"{fixed + 1}_{moving + 1}_{metric}_xfm.txt", found.matrix
            )
            rows.append([names[fixed], names[moving], metric, path.name, *centres[fixed]])
    header = ["fixed", "moving", "method", "path", "centre_x", "centre_y", "centre_z"]
    return RegisteredPairs(write_table(out_dir / "registrations.tsv", header, rows), len(rows))
