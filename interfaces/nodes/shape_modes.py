from pathlib import Path
from typing import Annotated, NamedTuple

from morphosphere.interfaces.engine.signature import ListsFiles


class ShapeModes(NamedTuple):
    """``kept`` is the number of modes that are scored."""

    modes: Path
    scores: Path
    scans: Annotated[Path, ListsFiles(("path",))]
    pictures: Annotated[Path, ListsFiles(("path",))]
    kept: int


def shape_modes(
    table: Annotated[
        Path,
        "members.tsv of shape-align; or a table of `participant_id` and the `coefficients` of "
        "surfaces on a common sphere, with optional `session_id` and `structure`.",
        ListsFiles(("coefficients",)),
    ],
    *,
    out_dir: Path,
    modes: Annotated[int | None, "Modes to score; else one for four people, up to 10."] = None,
) -> ShapeModes:
    """Expand shapes in their Karhunen-Loeve modes, and draw the strongest.

    For a global test of shape, give scans.tsv to glm with --columns 'mode_*'.
    """
    from morphosphere.studies.shapes.modes import Expansion, read_shape_members

    expansion = Expansion(read_shape_members(table), modes)
    return ShapeModes(
        expansion.write_variances(out_dir),
        *expansion.write_scores(out_dir),
        expansion.write_pictures(out_dir),
        expansion.count,
    )
