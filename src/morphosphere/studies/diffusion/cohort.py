"""A table of diffusion images, and the template that they share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from nibabel.affines import apply_affine
from scipy.spatial.transform import Rotation

from morphosphere.core.arrays import Floats, nearest_rotations
from morphosphere.core.boxes import bounding_box
from morphosphere.core.errors import InputError, some_of
from morphosphere.core.threads import threaded_map
from morphosphere.core.volume import Volume
from morphosphere.diffusion.blurring import blurred_samples
from morphosphere.io.image_spaces import STUDY
from morphosphere.io.images import read_header
from morphosphere.io.itk import read_transform
from morphosphere.registration.warping.warp import Warp
from morphosphere.studies.design.listing import listing_of
from morphosphere.studies.diffusion.fields import IMAGE_KINDS, Transform
from morphosphere.studies.diffusion.zeros import have_measured_zeros, read_with_zeros
from morphosphere.studies.listed_files import read_listed

MAX_TEMPLATE_VOXELS = 30_000_000
_MARGIN = 0.1
_PROBES = 2000


class CohortImage(NamedTuple):
    """One image. ``cells`` are its other columns, to pass on to a model.

    If it ``has_zeros``, some of its zeros may be values, and not the outside of a mask.
    """

    name: str
    path: Path
    guide: Path | None
    transforms: list[Path]
    cells: dict[str, str | None]
    has_zeros: bool = False

    def read(self, kind: str) -> Volume:
        """As it is compared: (i, j, k, channels), and 0 where it has no value."""
        if self.has_zeros and kind == "scalar":
            return read_with_zeros(self.path, self.guide)
        return IMAGE_KINDS[kind].read_to_compare(self.path)


def read_cohort_images(path: Path) -> list[CohortImage]:
    """In order of person, session and file, whatever the order of the rows."""
    table, rows = read_listed(path, "path")
    listing, members = listing_of(table, ["path"]), []
    places: dict[Path, str] = {}
    has_sessions = any(visit.session for visit in listing.source.visits)
    for row, visit in zip(rows, listing.source.visits, strict=True):
        file, place = row.file("path"), row.place
        *transforms, guide = map(row.optional_file, ("transform", "affine", "guide"))
        if (earlier := places.setdefault(file.absolute(), place)) != place:
            raise InputError(f"{earlier} and {place} name the same file, {file}.")
        # The files get new names, so whose they are must be said in columns.
        ids = {"participant_id": visit.person} if listing.has_ids else {}
        ids |= {"session_id": visit.session} if has_sessions else {}
        passed: dict[str, str | None] = {k: v for k, v in ids.items() if not table.find(k)}
        passed |= row.cells_but("path", "transform", "affine", "guide")
        name = " ".join(filter(None, visit))
        members.append(CohortImage(name, file, guide, list(filter(None, transforms)), passed))
    if len(members) < 2:
        raise InputError(f"{path} must list two images or more.")
    _require_alike(members)
    members.sort(key=lambda member: (member.name, member.path.name))
    is_scalar = read_header(members[0].path, channels=True).channels == 1
    has_zeros = is_scalar and have_measured_zeros([member.path for member in members])
    return [member._replace(has_zeros=has_zeros) for member in members]


def _require_alike(members: list[CohortImage]) -> None:
    headers = [read_header(member.path, channels=True) for member in members]
    traits: dict[str, list[Any]] = {
        "having a transform": [bool(member.transforms) for member in members],
        "having a guide": [bool(member.guide) for member in members],
        "their number of volumes": [header.channels for header in headers],
        "their model": [(h.notes.get("Model"), h.notes.get("Regularisation")) for h in headers],
        "their responses, which odf-response averages": [h.notes.get("Responses") for h in headers],
        "being normalised, which --keep-intensity skips": [
            header.notes.get("Normalised") for header in headers
        ],
    }
    for trait, values in traits.items():
        usual = max(values, key=values.count)
        if odd := [m.name for m, value in zip(members, values, strict=True) if value != usual]:
            raise InputError(f"the images must agree in {trait}, but not so {some_of(odd)}.")


@dataclass(frozen=True, eq=False)
class Alignment:
    """Each member's way from the template: its files, or else a matrix or a warp found here.

    ``left_out`` gives the reason for each image that is no longer among the members. ``warps``
    loads each image's warp, since those of a large cohort do not fit in memory. If it
    ``is_stored``, its transforms were read from the files of an earlier registration.
    """

    members: list[CohortImage]
    guides: list[tuple[Volume, Floats]]
    matrices: list[Floats] | None
    method: str
    space: str = STUDY
    left_out: dict[Path, str] = field(default_factory=dict)
    warps: dict[Path, Callable[[], Warp]] = field(default_factory=dict)
    is_stored: bool = False

    def guide(self, index: int) -> Volume:
        """The image that one member is registered by."""
        mask, values = self.guides[index]
        return mask.filled(values)

    def without(self, reasons: Mapping[int, str]) -> Self:
        """Leave out some members. If they are half of all, the others are no standard either."""
        kept = [index for index in range(len(self.members)) if index not in reasons]
        left_out = self.left_out | {self.members[i].path: why for i, why in reasons.items()}
        if len(kept) <= len(left_out):
            failed = some_of(f"{self.members[i].name} {why}" for i, why in reasons.items())
            raise InputError(
                f"only {len(kept)} of {len(kept) + len(left_out)} images reach the template: "
                f"{failed}. Check them and any transforms, which must move the images there."
            )
        return replace(
            self,
            members=[self.members[index] for index in kept],
            guides=[self.guides[index] for index in kept],
            matrices=self.matrices and [self.matrices[index] for index in kept],
            left_out=left_out,
        )

    def transform(self, index: int) -> Transform:
        """Takes points of the template to one member's image."""
        if self.warps:
            return self.warps[self.members[index].path]()
        if self.matrices:
            return partial(apply_affine, self.matrices[index])
        return read_transform(*self.members[index].transforms)

    def template(self, voxel_size: float | None, fwhm: float) -> tuple[Volume, Volume, Floats]:
        """The mean guide, the voxels that half or more cover, and each guide's correlation.

        That is NaN for a guide which lies outside those voxels.
        """
        whole, count = self.grid(voxel_size), len(self.members)
        points, (total, covered) = whole.places(), np.zeros((2, whole.values.size))

        def sampled(index: int) -> tuple[Any, Floats]:
            mask, values = self.guides[index]
            guide = mask.filled(values[:, None])
            inside, found = blurred_samples(guide, self.transform(index)(points), fwhm)
            return np.packbits(inside), found[:, 0]

        samples = threaded_map(sampled, range(count))
        for bits, values in samples:
            inside = np.unpackbits(bits, count=len(points)).view(bool)
            total[inside], covered[inside] = total[inside] + values, covered[inside] + 1
        mean, common = total / np.maximum(covered, 1), 2 * covered >= count
        likeness = np.full(count, np.nan)
        for index, (bits, values) in enumerate(samples):
            inside = np.unpackbits(bits, count=len(points)).view(bool)
            if not common[inside].any():
                continue
            own, usual = (x - x.mean() for x in (values[common[inside]], mean[inside & common]))
            likeness[index] = own @ usual / (np.linalg.norm(own) * np.linalg.norm(usual) + 1e-30)
        if not common.any():
            raise InputError(
                "no voxel of the template is covered by half of the images. Check any transforms, "
                "which must move the images there."
            )
        region = whole.filled(common).support()
        box = bounding_box(region.values, margin=1)
        return whole.filled(mean * common).cropped(box), region.cropped(box), likeness

    def grid(self, voxel_size: float | None) -> Volume:
        """Upright, with a voxel at the origin, and around where most members lie."""
        size = voxel_size or round(
            float(np.median([m.voxel_size.min() for m, _ in self.guides])), 3
        )
        if not 0 < size < np.inf:
            raise InputError(f"voxel size must be above 0, not {size}.")
        chosen = np.unique(np.linspace(0, len(self.members) - 1, 9).astype(int))
        low, high = np.median([self._extent(index) for index in chosen], axis=0)
        margin = _MARGIN * (high - low).max()
        first, last = np.floor((low - margin) / size), np.ceil((high + margin) / size)
        if (voxels := np.prod(last - first + 1)) > MAX_TEMPLATE_VOXELS:
            raise InputError(
                f"the template would have {voxels:,.0f} voxels of {size:g} mm; the limit is "
                f"{MAX_TEMPLATE_VOXELS:,}. Give a larger voxel size."
            )
        affine = np.diag([size, size, size, 1])
        affine[:3, 3] = first * size
        return Volume(np.ones((last - first + 1).astype(int), bool), affine)

    def _extent(self, index: int) -> Floats:
        """The corners of a member's box in the template, by an affine fit to the inverse."""
        mask, transform = self.guides[index][0], self.transform(index)
        places, guess = mask.places(), _probes(mask)
        subject = np.column_stack([guess, np.ones(len(guess))])
        for _ in range(3):
            reached = np.column_stack([transform(guess), subject[:, 3]])
            inverse = np.linalg.lstsq(reached, guess)[0]
            guess = subject @ inverse
        there = places @ inverse[:3] + inverse[3]
        return np.array([there.min(axis=0), there.max(axis=0)])


class GuideTemplate(NamedTuple):
    """The mean guide and its mask, from the members that ``alignment`` has kept.

    ``likeness`` is the correlation of each image that got so far, and ``flagged`` are the low ones.
    """

    alignment: Alignment
    image: Volume
    region: Volume
    likeness: dict[Path, float]
    flagged: set[Path]

    @property
    def space(self) -> str:
        """What the template is called."""
        return self.alignment.space


def head_turn(transform: Transform, region: Volume) -> list[float]:
    """How a head is turned from the template's, as a rotation vector in degrees."""
    if isinstance(transform, Warp):  # Its steps tell of shape, and would only add noise.
        linear = transform.matrix[:3, :3]
    else:
        places = _probes(region)
        design = np.column_stack([places, np.ones(len(places))])
        linear = np.linalg.lstsq(design, transform(places))[0][:3].T
    turn = Rotation.from_matrix(nearest_rotations(linear)).as_rotvec(degrees=True)
    return [round(float(angle), 3) for angle in turn]


def _probes(mask: Volume) -> Floats:
    """Some points in a mask, scattered so that they span space even if it is one slice."""
    places = mask.places()
    places = places[:: -(-len(places) // _PROBES)]
    return np.asarray(places + np.random.default_rng(0).normal(size=places.shape))
