from pathlib import Path
from typing import Annotated, NamedTuple


class Effect(NamedTuple):
    """``shown`` names the tested column that ``low`` and ``high`` differ in."""

    low: Path
    high: Path
    distance: Path
    picture: Path
    shown: str


def odf_effect(
    modes: Annotated[Path, "modes.npz from odf-align."],
    effect: Annotated[Path, "effect.nii.gz from glm on its scores."],
    *,
    out_dir: Path,
    statistic: Annotated[Path, "Map whose peak the picture shows."],
    span: Annotated[float, "Units of the tested column between low and high."] = 1.0,
    below: Annotated[float | None, "Those from low up to the mean; else half the span."] = None,
    names: Annotated[list[str] | None, "Of the tested columns, in order."] = None,
    ends: Annotated[list[str] | None, "Two titles for the picture; else low and high."] = None,
) -> Effect:
    """Show an effect as the fitted ODFs or tensors at both ends of a span about the mean.

    Of several tested columns, the one whose effect is largest at the peak is shown.
    """
    import numpy as np

    from morphosphere.core.arrays import Floats, row_norm
    from morphosphere.core.errors import InputError
    from morphosphere.io.files import naming
    from morphosphere.io.images import on_grid, read_image, write_image
    from morphosphere.io.tangent_modes import read_modes
    from morphosphere.plotting.odfs import write_glyph_pair
    from morphosphere.studies.diffusion.fields import IMAGE_KINDS

    if ends and len(ends) != 2:
        raise InputError(f"ends takes two titles, for low and high, not {len(ends)}.")
    kind, region, mean, axes = read_modes(modes)

    def read(path: Path, count: int) -> Floats:
        with naming(path):
            image = on_grid(read_image(path, channels=True), region.grid, region.affine, modes.name)
            if image.values.shape[3] % count:
                raise InputError(f"has {image.values.shape[3]} volume(s), for {count} scores.")
        return np.asarray(np.nan_to_num(image.within(region)).reshape(len(mean), -1, count))

    if kind == "scalar" or not np.isfinite([span, below or 0]).all():
        raise InputError("an effect is drawn for ODFs or tensors, over a finite span.")
    effects, at = read(effect, axes.shape[1]), np.abs(read(statistic, 1)[:, 0]).argmax()
    names = names or [f"column {number + 1}" for number in range(effects.shape[1])]
    if len(names) != effects.shape[1]:
        raise InputError(f"{len(names)} names were given for {effects.shape[1]} tested column(s).")
    shown = int(row_norm(effects[at]).argmax())
    slope = np.einsum("vk,vkd->vd", effects[:, shown], axes)
    start = -span / 2 if below is None else -below
    low, high = (
        region.filled(IMAGE_KINDS[kind].moved(mean, end * slope)) for end in (start, start + span)
    )
    peak, rows = region.places()[at], list(zip(ends or ("low", "high"), (low, high), strict=True))
    return Effect(
        low=write_image(out_dir / "low.nii.gz", low),
        high=write_image(out_dir / "high.nii.gz", high),
        distance=write_image(out_dir / "distance.nii.gz", region.filled(row_norm(span * slope))),
        picture=write_glyph_pair(out_dir / "picture.png", rows, peak, kind == "tensor"),
        shown=names[shown],
    )
