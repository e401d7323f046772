from pathlib import Path
from typing import Annotated, NamedTuple


class Effect(NamedTuple):
    low: Path
    high: Path
    distance: Path
    picture: Path


def odf_effect(
    modes: Annotated[Path, "modes.npz from odf-align."],
    effect: Annotated[Path, "effect.nii.gz from glm on its scores. Of several, the first is used."],
    *,
    out_dir: Path,
    statistic: Annotated[Path, "Map whose peak the picture shows."],
    span: Annotated[float, "Units of the tested column between low and high."] = 1.0,
) -> Effect:
    """Show an effect as the ODFs or tensors half a span below and above the mean."""
    import numpy as np

    from morphosphere.core.arrays import Floats, row_norm
    from morphosphere.core.errors import InputError
    from morphosphere.interfaces.diffusion_fields import KINDS
    from morphosphere.interfaces.odf_pictures import write_glyph_pair
    from morphosphere.io.files import naming
    from morphosphere.io.images import on_grid, read_image, write_image
    from morphosphere.io.tangent_modes import read_modes

    kind, region, mean, axes = read_modes(modes)

    def read(path: Path, count: int) -> Floats:
        with naming(path):
            image = on_grid(read_image(path, channels=True), region.grid, region.affine, modes.name)
            if image.values.shape[3] % count:
                raise InputError(f"has {image.values.shape[3]} volume(s), for {count} scores.")
        return np.asarray(np.nan_to_num(image.within(region)[:, :count]))

    if kind == "scalar" or not np.isfinite(span):
        raise InputError("an effect is drawn for ODFs or tensors, over a finite span.")
    own, change = KINDS[kind], span * np.einsum("vk,vkd->vd", read(effect, axes.shape[1]), axes)
    manifold, base = own.manifold(mean.shape[1]), mean.astype(float)
    low, high = (
        region.filled(own.to_values(manifold.unchart(base, half * change))) for half in (-0.5, 0.5)
    )
    peak = region.places()[np.abs(read(statistic, 1)).argmax()]
    return Effect(
        low=write_image(out_dir / "low.nii.gz", low),
        high=write_image(out_dir / "high.nii.gz", high),
        distance=write_image(out_dir / "distance.nii.gz", region.filled(row_norm(change))),
        picture=write_glyph_pair(out_dir / "picture.png", low, high, peak, kind == "tensor"),
    )
