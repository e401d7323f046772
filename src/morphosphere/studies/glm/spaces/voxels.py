"""Images on one grid, whose fourth axis holds a vector's components."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from nibabel.affines import apply_affine
from scipy import ndimage

from morphosphere.core.arrays import Booleans, Floats
from morphosphere.core.errors import InputError
from morphosphere.core.volume import Volume
from morphosphere.io import images
from morphosphere.io.files import naming
from morphosphere.io.image_spaces import common_space, header_space
from morphosphere.io.lookup import read_lookup
from morphosphere.io.volumes import read_label_map, segment_names
from morphosphere.stats.background import without_background, zeros_are_background
from morphosphere.stats.domain import Domain
from morphosphere.studies.design.enrolment import EnrolledScan
from morphosphere.studies.glm.spaces.space import Space

_EDGE_VOXELS = 2
_JUDGED_SCANS = 15


class VoxelSpace(Space):
    """Those of the mask or, with none, those where any scan holds a number other than zero.

    Zeros outside an image's own mask are missing values.
    """

    elements, measure = "voxels", "volume_mm3"

    def __init__(
        self,
        folder: Path,
        scans: Sequence[EnrolledScan],
        mask: Path | None = None,
        labels: Path | None = None,
        lookup: Path | None = None,
    ) -> None:
        self._folder, self._first = folder, folder / str(scans[0].data[0])
        self._header = images.read_header(self._first, channels=True)
        if sorted(self._header.grid)[1] == 1:
            raise InputError(f"{self._first} holds a list of vertices, which needs --mesh.")
        owners = {folder / str(scan.data[0]): scan.visit.person for scan in scans}
        self._space = common_space(owners) or header_space(self._header)
        judged = list(owners)[:: -(-len(owners) // _JUDGED_SCANS)]
        self._is_masked = zeros_are_background(map(self._on_grid, judged))
        self._mask = self._on_grid(mask)[..., 0] > 0 if mask else np.zeros(self._header.grid, bool)
        for scan in () if mask else scans:
            self._mask |= (np.abs(self._on_grid(folder / str(scan.data[0]))) > 0).any(axis=-1)
        if not self._mask.any():
            raise InputError(f"{mask or 'each image'} holds nothing but zeros and NaN.")
        self._indices = np.argwhere(self._mask)
        if labels:
            atlas, names = read_label_map(labels), segment_names(labels)
            names |= read_lookup(lookup) if lookup else {}
            keys = self._on_grid(labels, atlas)[self._mask]
            present = np.unique(keys[keys != 0]).tolist()
            self.regions = [
                (None, names.get(k, str(k)), np.flatnonzero(keys == k)) for k in present
            ]

    @property
    def geometry(self) -> Booleans:
        """The mask of the voxels that are tested."""
        return self._mask

    @cached_property
    def domain(self) -> Domain:
        """Sizes are in mm^3."""
        return Domain.of_voxels(self._mask, Volume(self._mask, self._header.affine).voxel_volume)

    def read(self, scan: EnrolledScan) -> Floats:
        """(voxels, components). Refuses an image that has no value in the mask."""
        image = self._on_grid(path := self._folder / str(scan.data[0]))
        is_masked = zeros_are_background([image]) if self._is_masked is None else self._is_masked
        values = (without_background(image) if is_masked else image)[self._mask]
        if not (is_finite := np.isfinite(values)).any():
            raise InputError(
                f"{path} holds only zeros or NaN where the others have values. Check the step "
                "that made it, or remove it from the table."
            )
        return np.where(is_finite, values, np.nan)

    def gaps(self, missing: Booleans) -> Booleans:
        """Brain masks always differ at their edges, so only what lies beyond those counts."""
        own = self._mask.copy()
        own[self._mask] = ~missing
        near = ndimage.binary_dilation(own, iterations=_EDGE_VOXELS, mask=self._mask & ~own)
        return np.asarray(~near[self._mask])

    def where(self, element: int) -> dict[str, Any]:
        """Its indices and its position in mm."""
        voxel = self._indices[element]
        place = [*voxel, *apply_affine(self._header.affine, voxel)]
        return dict(zip("ijkxyz", place, strict=True)) | {"space": self._space}

    def write(self, out_dir: Path, name: str, values: Any, intent: str) -> dict[str, Path]:
        """One image. Outside the mask, p is 1 and all else 0."""
        values = values.reshape(len(values), -1) if values.ndim > 1 else values
        whole = np.full(self._mask.shape + values.shape[1:], intent == "p value", values.dtype)
        whole[self._mask] = values
        return {
            "": images.write_image(out_dir / f"{name}.nii.gz", Volume(whole, self._header.affine))
        }

    def _on_grid(self, path: Path, volume: Volume | None = None) -> Any:
        volume = volume or images.read_image(path, channels=True)
        with naming(path):
            return images.on_grid(
                volume, self._header.grid, self._header.affine, self._first.name
            ).values
