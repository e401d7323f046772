from pathlib import Path
from typing import Annotated, NamedTuple


class Effect(NamedTuple):
    """``shown`` names the tested column that ``low`` and ``high`` differ in."""

    low: Path
    high: Path
    distance: Path
    picture: Path
    print_png: Path
    shown: str


def odf_effect(
    modes: Annotated[Path, "modes.npz from odf-align."],
    effect: Annotated[Path, "effect.nii.gz from glm on its scores."],
    *,
    out_dir: Path,
    statistic: Annotated[Path, "Map whose peak the picture shows."],
    template: Annotated[Path | None, "template.nii.gz, to draw that map on."] = None,
    span: Annotated[float, "Units of the tested column between low and high."] = 1.0,
    below: Annotated[float | None, "Those from low up to the mean; else half the span."] = None,
    names: Annotated[list[str] | None, "Of the tested columns, in order."] = None,
    ends: Annotated[list[str] | None, "Two titles for the picture; else low and high."] = None,
) -> Effect:
    """Show an effect as the fitted ODFs or tensors at both ends of a span about the mean.

    Of several tested columns, the one whose effect is largest at the peak is shown.
    """
    from morphosphere.core.errors import InputError
    from morphosphere.io.images import write_image
    from morphosphere.plotting.figures import print_paths
    from morphosphere.plotting.odf_effects import write_effect_picture
    from morphosphere.studies.diffusion.scores import effect_ends

    if ends and len(ends) != 2:
        raise InputError(f"ends takes two titles, for low and high, not {len(ends)}.")
    start = -span / 2 if below is None else -below
    fields, distance, shown = effect_ends(modes, effect, statistic, template, (start, span), names)
    picture = write_effect_picture(out_dir / "picture.png", fields, ends or ["low", "high"])
    return Effect(
        low=write_image(out_dir / "low.nii.gz", fields.low),
        high=write_image(out_dir / "high.nii.gz", fields.high),
        distance=write_image(out_dir / "distance.nii.gz", distance),
        picture=picture,
        print_png=print_paths(picture)[0],
        shown=shown,
    )
