from pathlib import Path
from typing import Annotated, NamedTuple

from morphosphere.interfaces.engine.signature import ListsFiles


class ScorePictures(NamedTuple):
    """A table with a row for each picture: its scan, whether it shows only findings, and path."""

    pictures: Annotated[Path, ListsFiles(("path",))]


def draw_scores(
    table: Annotated[
        Path, "z.tsv of a norm of maps or images.", ListsFiles(("path", "path_right"))
    ],
    *,
    out_dir: Path,
    threshold: Annotated[float, "The norm's corrected threshold."],
    surfaces: Annotated[list[Path] | None, "To draw `path` on, and then `path_right`."] = None,
    shadings: Annotated[list[Path] | None, "The sulcal depth of each surface."] = None,
    pieces: Annotated[Path | None, "Labels of separate structures, to draw one by one."] = None,
    background: Annotated[Path | None, "For images, one on their grid to draw in grey."] = None,
    one_sided: Annotated[bool, "The scores are of vectors, so only large ones count."] = False,
) -> ScorePictures:
    """Draw each scan's z map and, if it has findings, those alone."""
    from morphosphere.core.errors import InputError
    from morphosphere.studies.norms.pictures import on_image, on_surface, write_pictures

    if bool(surfaces) == bool(background) or len(surfaces or ()) > 2 or not threshold > 0:
        raise InputError("give one or two --surfaces or else --background, and a threshold over 0.")
    if shadings and len(shadings) != len(surfaces or ()):
        raise InputError("give as many --shadings as --surfaces.")
    depths = iter(shadings or ())
    scenes = [on_surface(surface, next(depths, None), pieces) for surface in surfaces or ()]
    scenes += [on_image(background)] if background else []
    return ScorePictures(write_pictures(out_dir, table, scenes, threshold, one_sided))
