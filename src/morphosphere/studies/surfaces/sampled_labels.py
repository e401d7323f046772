"""A hemisphere's aparc, from its aparc+aseg volume."""

from pathlib import Path

import numpy as np

from morphosphere.core.errors import InputError
from morphosphere.core.labels import Labels
from morphosphere.core.mesh import Mesh
from morphosphere.core.sides import SIDES
from morphosphere.core.volume import Volume
from morphosphere.io import desikan
from morphosphere.io.volumes import shared_label_map
from morphosphere.surface.sampling import ribbon_labels, voted_labels

# Halfway between white and pial. A scan's own volume gives 0.93; shifted by 2 mm, 0.66.
_LEAST_IN_CORTEX = 0.7


def sampled_aparc(
    image: Path, white: Mesh, pial: Mesh | None, hemi: str, atlas: str = "aparc"
) -> tuple[Labels, float]:
    """The parcellation, and the share of midthickness that lies in this hemisphere's cortex."""
    keys = ribbon_labels(volume := shared_label_map(image), white, pial) - desikan.OFFSETS[hemi]
    cortical = np.isin(keys, [desikan.NAMES.index(name) for name in desikan.CORTICAL])
    if (share := float(cortical[len(cortical) // 2].mean())) < _LEAST_IN_CORTEX:
        first = desikan.OFFSETS[hemi] + 1
        raise InputError(
            f"only {share:.0%} of the {SIDES[hemi]} cortex lies on the labels {first} to "
            f"{first + 34} of {image}, where about 90% should. It is no aparc+aseg, is another "
            "scan's, or is in another frame than the surfaces. Replace or remove it."
        )
    _require_atlas(image, held_atlas(volume, hemi), atlas)
    return Labels(voted_labels(white, keys * cortical), desikan.REGIONS), share


def held_atlas(volume: Volume, hemi: str) -> str | None:
    """Whether a volume holds aparc or aparc.DKTatlas; None if it has too few regions to tell.

    FastSurfer gives its DKT volume the name of Desikan's, and fMRIPrep passes that on.
    """
    keys, offset = volume.labels[::2, ::2, ::2], desikan.OFFSETS[hemi]
    own = keys.T[((keys > offset) & (keys < offset + len(desikan.NAMES))).T]
    found = set(np.flatnonzero(np.bincount(own)).tolist())
    names = {name for key, name in enumerate(desikan.NAMES, offset) if key in found}
    if not names.isdisjoint(desikan.NOT_IN_DKT):
        return "aparc"
    return "aparc.DKTatlas" if 2 * len(names) > len(desikan.CORTICAL) else None


def _require_atlas(image: Path, held: str | None, atlas: str) -> None:
    if (atlas, held) == ("aparc", "aparc.DKTatlas"):
        raise InputError(
            f"{image} has no {' or '.join(desikan.NOT_IN_DKT)}, so it holds the DKT atlas, whose "
            "borders are not those of aparc. Give --atlas aparc.DKTatlas to take it as that."
        )
    if (atlas, held) == ("aparc.DKTatlas", "aparc"):
        raise InputError(f"{image} holds Desikan's atlas, and not DKT. Give --atlas aparc.")
