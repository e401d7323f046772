from pathlib import Path
from typing import Annotated, NamedTuple

from morphosphere.interfaces.diffusion_arguments import OdfImage


class OdfPictures(NamedTuple):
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
    from morphosphere.interfaces.odf_images import read_odfs, read_tensors
    from morphosphere.interfaces.odf_pictures import write_colours, write_glyphs

    return OdfPictures(
        glyphs=write_glyphs(out_dir / "glyphs.png", read_odfs(odf)[0], centre),
        colours=write_colours(out_dir / "colours.png", read_tensors(tensor)) if tensor else None,
    )
