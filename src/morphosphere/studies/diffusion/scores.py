"""Write a cohort's tangent scores for ``glm``, and the fit at both ends of an effect on them."""

from pathlib import Path
from typing import Any

import numpy as np

from morphosphere.core.arrays import Floats, row_norm
from morphosphere.core.errors import InputError
from morphosphere.core.volume import Volume
from morphosphere.io.files import naming
from morphosphere.io.images import on_grid, read_header, read_image, write_image
from morphosphere.io.tangent_modes import read_modes, write_modes
from morphosphere.plotting.odf_effects import EffectFields
from morphosphere.studies.diffusion.cohort import CohortImage, GuideTemplate
from morphosphere.studies.diffusion.fields import IMAGE_KINDS
from morphosphere.studies.diffusion.members import write_members
from morphosphere.studies.diffusion.tangents import cohort_tangents, component_count


def write_scores(
    folder: Path,
    members: list[CohortImage],
    template: GuideTemplate,
    kind: str,
    mask: Volume,
    fwhm: float,
    components: int | None,
) -> dict[str, Any]:
    """Each member's scores in the mask, their listing, and the mean. Returns a node's results."""
    own, alignment = IMAGE_KINDS[kind], template.alignment
    manifold = own.manifold(read_header(members[0].path, channels=True).channels)
    people = {member.cells.get("participant_id") or member.name for member in alignment.members}
    count = component_count(manifold, components, len(people))
    field = cohort_tangents(alignment, kind, manifold, mask, fwhm, count, folder)

    def write(index: int, prefix: str) -> tuple[Path, float]:
        scores = field.scores[index] if own.reorient else field.scores[index] + field.mean
        image, path = mask.filled(scores, outside=np.nan), folder / f"{prefix}scores.nii.gz"
        write_image(path, image, {"Space": template.space})
        return path, float(np.isfinite(scores[:, 0]).mean())

    images = {
        "mask": mask,
        "mean": mask.filled(own.to_values(field.mean)),
        "deviation": mask.filled(field.deviation),
    }
    return {
        "scores": folder / "scores.tsv",
        **write_members(folder / "scores.tsv", members, template, write),
        **{name: write_image(folder / f"{name}.nii.gz", image) for name, image in images.items()},
        "modes": write_modes(folder / "modes.npz", kind, mask, field.mean, field.modes),
        "voxels": len(field.mean),
        "components": count,
        "variance_kept": float(np.median(field.kept)),
        "converged": bool(field.converged.all()),
    }


def effect_ends(
    modes: Path,
    effect: Path,
    statistic: Path,
    template: Path | None,
    stretch: tuple[float, float],
    names: list[str] | None,
) -> tuple[EffectFields, Volume, str]:
    """The fits at both ends, their distance, and the column shown: the largest at the peak.

    ``stretch`` is where the ends start from the mean, and their span, in that column's units.
    """
    start, span = stretch
    kind, region, mean, axes = read_modes(modes)

    def read(path: Path, count: int) -> Floats:
        with naming(path):
            image = on_grid(read_image(path, channels=True), region.grid, region.affine, modes.name)
            if image.values.shape[3] % count:
                raise InputError(f"has {image.values.shape[3]} volume(s), for {count} scores.")
        return np.asarray(np.nan_to_num(image.within(region)).reshape(len(mean), -1, count))

    if not IMAGE_KINDS[kind].reorient or not np.isfinite([span, start]).all():
        raise InputError("an effect is drawn for ODFs or tensors, over a finite span.")
    effects, sizes = read(effect, axes.shape[1]), np.abs(read(statistic, 1)[:, 0, 0])
    names = names or [f"column {number + 1}" for number in range(effects.shape[1])]
    if len(names) != effects.shape[1]:
        raise InputError(f"{len(names)} names were given for {effects.shape[1]} tested column(s).")
    shown = int(row_norm(effects[sizes.argmax()]).argmax())
    slope = np.einsum("vk,vkd->vd", effects[:, shown], axes)
    low, high = (IMAGE_KINDS[kind].moved(mean, end * slope) for end in (start, start + span))
    background = region.filled(np.ones(len(mean)))
    if template:
        with naming(template):
            background = on_grid(read_image(template), region.grid, region.affine, modes.name)
    fields = EffectFields(
        region.filled(low), region.filled(high), region.filled(sizes), background, kind == "tensor"
    )
    return fields, region.filled(row_norm(span * slope)), names[shown]
