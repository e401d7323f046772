"""Read a scan's signal inside a mask, one volume at a time, and put results back on its grid."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from morphosphere.core.arrays import Booleans, Floats, Integers
from morphosphere.core.errors import InputError
from morphosphere.core.threads import threaded_map
from morphosphere.core.volume import Volume
from morphosphere.diffusion.coherence import better_axes
from morphosphere.diffusion.models import LEAST_ATTENUATION, MOST_ATTENUATION
from morphosphere.diffusion.reference import B0Reference, find_reference
from morphosphere.diffusion.tensor import TensorFit, fit_tensor
from morphosphere.io.files import naming
from morphosphere.io.gradients import stored_b_values
from morphosphere.io.images import each_channel, on_grid, read_image, write_image
from morphosphere.studies.diffusion.acquisitions import Acquisition, preprocessing_notes
from morphosphere.studies.diffusion.gradient_checks import check_brightness, refuse_blank


@dataclass(frozen=True, eq=False)
class Signal:
    """S/S0 (volumes, voxels) and S0 of a mask's voxels, with the first index running fastest.

    ``empty`` counts the voxels taken out of the mask for having no signal.
    """

    scan: Acquisition
    mask: Volume
    volumes: Integers
    rows: Floats
    reference: B0Reference
    empty: int
    warnings: list[str]

    @property
    def b0(self) -> Floats:
        """S0 of each voxel."""
        return self.reference.b0

    def notes(self) -> list[str]:
        """What a reader should know of the scan and of its unweighted volumes."""
        return preprocessing_notes(self.scan.dwi) + self.scan.notes() + self.reference.notes

    def attenuation(self, volumes: Integers) -> Floats:
        """(voxels, volumes)."""
        everything = len(volumes) == len(self.volumes)
        return (self.rows if everything else self.rows[np.searchsorted(self.volumes, volumes)]).T

    @cached_property
    def tensors(self) -> TensorFit:
        """Fitted once, to the volumes that suit a tensor."""
        scheme = self.scan.scheme
        volumes, gradients = scheme.tensor_volumes(), scheme.gradients
        arguments = (gradients.b[volumes], gradients.vectors[volumes], self.reference.averaged)
        return fit_tensor(self.attenuation(volumes), *arguments)

    def tensor_maps(self) -> dict[str, Floats]:
        """The tensor and its measures, by the names of their files."""
        fit = self.tensors
        measures = {"fa": fit.fa, "md": fit.md, "ad": fit.ad, "rd": fit.rd}
        return {"tensor": fit.components, **measures, "direction": fit.direction}

    def counts(self, *more_warnings: str) -> dict[str, Any]:
        """The results that every diffusion node reports."""
        warnings = [*self.warnings, *self.reference.warnings, *more_warnings]
        if axes := better_axes(self.tensors, self.mask):
            warnings.append(
                f"Fibres are more continuous with the vectors changed to ({axes}) along the "
                "image's axes, so the gradient table is probably wrong."
            )
        return {
            "shells": self.scan.listing,
            "voxels": len(self.b0),
            "empty_voxels": self.empty,
            "samples_above_b0": sum(int((row > MOST_ATTENUATION).sum()) for row in self.rows),
            "samples_near_zero": sum(int((row < LEAST_ATTENUATION).sum()) for row in self.rows),
            "raised_tensors": int(self.tensors.raised.sum()),
            "better_axes": axes or None,
            "warnings": " ".join(warnings) or None,
        }

    def write(self, out_dir: Path, maps: Mapping[str, Floats], **notes: Any) -> dict[str, Any]:
        """Each map (voxels, ...) and the mask as NAME.nii.gz, with any notes of that name."""

        def write_map(name: str) -> Path:
            volume = self.mask.filled(maps[name]) if name in maps else self.mask
            return write_image(out_dir / f"{name}.nii.gz", volume, notes.get(name))

        names = [*maps, "mask"]
        return dict(zip(names, threaded_map(write_map, names), strict=True))


def read_signal(scan: Acquisition, mask: Path | None, also: Integers | None = None) -> Signal:
    """The volumes that the tensor needs, and any others that are asked for."""
    volumes = np.union1d(scan.scheme.tensor_volumes(), [] if also is None else also).astype(int)
    inside = _given_mask(scan, mask) if mask else _made_mask(scan)
    places, unweighted = np.flatnonzero(inside.ravel("F")), scan.scheme.unweighted
    wanted, rows = np.union1d(volumes, unweighted), np.empty((len(volumes), len(places)), "f4")
    b0_rows = np.empty((len(unweighted), len(places)), "f4")
    means, filled = np.zeros((2, scan.header.channels))
    is_finite = np.ones(len(places), bool)
    for volume, image in zip(wanted, each_channel(scan.dwi, scan.header, wanted), strict=True):
        values = image.ravel("F").take(places)
        if not (own := np.isfinite(values)).all():
            is_finite &= own
            values[~own] = 0
        means[volume] = values.sum(dtype=float) / max(len(values), 1)
        filled[volume] = np.count_nonzero(values != 0)
        if volume in unweighted:
            b0_rows[np.searchsorted(unweighted, volume)] = values
        else:
            rows[np.searchsorted(volumes, volume)] = values
    with naming(scan.dwi):
        refuse_blank(wanted, filled)
    b0 = b0_rows.mean(axis=0, dtype=float)
    usable = is_finite & (b0 > np.finfo(np.float32).eps * b0.max(initial=0))
    if not usable.any():
        raise InputError(f"{scan.dwi} has no signal inside {mask or 'the head'}.")
    if not usable.all():
        inside.T[inside.T] = usable
        rows, b0_rows = rows[:, usable], b0_rows[:, usable]
    with naming(scan.dwi):
        warnings = check_brightness(scan.scheme, volumes, means / means[unweighted].mean())
        reference = find_reference(scan.scheme, b0_rows, volumes, rows.mean(axis=1, dtype=float))
    # A voxel may have had its only signal in a volume that is not used.
    divisor = np.where(reference.b0 > 0, reference.b0, b0[usable])
    for row, gain in zip(rows, reference.gains, strict=True):
        row /= gain * divisor
    region = Volume(inside, scan.header.affine)
    return Signal(scan, region, volumes, rows, reference, int((~usable).sum()), warnings)


def is_taken_as_stored(scan: Acquisition, mask: Path | None, grad: Path | None) -> bool:
    """Whether no b of an MRtrix table is scaled, and S0 is the plain mean of the b = 0 volumes."""
    if grad and not np.array_equal(scan.scheme.gradients.b, stored_b_values(grad)):
        return False
    reference = read_signal(scan, mask).reference
    return reference.averaged == len(scan.scheme.unweighted) and bool((reference.gains == 1).all())


def _given_mask(scan: Acquisition, path: Path) -> Booleans:
    with naming(path):
        mask = on_grid(read_image(path), scan.header.grid, scan.header.affine, scan.dwi.name)
        values = np.nan_to_num(mask.values)
        # Interpolation leaves a mask of 1 or 255 with lower values at its edge.
        is_graded = values.max() == 255 or (bool((values % 1).any()) and values.max() < 1.5)
        inside: Booleans = values > (0.5 * values.max() if is_graded else 0.5)
        if not inside.any():
            raise InputError("marks no voxel.")
    return inside


def _made_mask(scan: Acquisition) -> Booleans:
    from morphosphere.diffusion.masking import brain_mask

    unweighted, weighted = scan.scheme.unweighted, scan.scheme.tensor_volumes()
    wanted, means = np.union1d(unweighted, weighted), np.zeros((*scan.header.grid, 2), "f4", "F")
    for volume, image in zip(wanted, each_channel(scan.dwi, scan.header, wanted), strict=True):
        kind, count = (0, len(unweighted)) if volume in unweighted else (1, len(weighted))
        means[..., kind] += np.nan_to_num(image, posinf=0, neginf=0) / count
    return brain_mask(Volume(means[..., 0], scan.header.affine), means[..., 1])
