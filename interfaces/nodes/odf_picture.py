from pathlib import Path
from typing import Annotated, NamedTuple

from morphosphere.interfaces.arguments.diffusion import OdfImage


class OdfPictures(NamedTuple):
    """``colours`` is drawn only if tensors are given."""

    glyphs: Path
    colours: Path | None


def odf_picture(
    odf: OdfImage,
    *,
    out_dir: Path,
    tensor: Annotated[Path | None, "Tensors, for slices coloured by direction."] = None,
    centre: Annotated[list[float] | None, "x y z of the glyphs' middle, in mm."] = None,
) -> OdfPictures:
    """Draw ODFs as glyphs, and tensors as slices coloured by direction."""
    from morphosphere.plotting import write_colours, write_glyphs
    from morphosphere.studies.diffusion.images import read_odfs, read_tensors

    return OdfPictures(
        glyphs=write_glyphs(out_dir / "glyphs.png", read_odfs(odf)[0], centre),
        colours=write_colours(out_dir / "colours.png", read_tensors(tensor)) if tensor else None,
    )
