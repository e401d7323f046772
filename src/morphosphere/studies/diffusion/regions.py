"""Each scan's mean in each region of a volume atlas, such as one of tracts."""

from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from morphosphere.core.arrays import Booleans, Floats, Integers
from morphosphere.core.errors import InputError
from morphosphere.core.threads import threaded_map
from morphosphere.core.volume import Volume
from morphosphere.diffusion.blurring import sharp_samples
from morphosphere.io.images import read_image, write_image
from morphosphere.io.lookup import read_lookup
from morphosphere.io.tables import write_records, write_table
from morphosphere.io.volumes import read_label_map, segment_names
from morphosphere.plotting.label_outlines import write_outlines
from morphosphere.registration.images import register_images
from morphosphere.registration.warping.matching import register_diffeomorphic
from morphosphere.studies.diffusion.cohort import Alignment, CohortImage, GuideTemplate
from morphosphere.studies.diffusion.fields import Transform, volume_ratios
from morphosphere.studies.diffusion.masks import require_in_template
from morphosphere.studies.diffusion.members import write_members
from morphosphere.studies.diffusion.tangents import require_one_unit

_LEAST_COVERED = 0.8
_LEAST_CORRELATION = 0.5
_MOST_REGIONS, _SCANS_AT_ONCE = 2000, 16


class PlacedAtlas(NamedTuple):
    """Points (n, 3) of the template, and the region of each, as an index into ``names``.

    ``keys`` are the regions' numbers, and ``image`` shows them on the template's grid.
    """

    points: Floats
    regions: Integers
    keys: list[int]
    names: list[str]
    image: Volume

    def totals(self, at: Booleans, values: Floats | None = None) -> Floats:
        """For each region, the sum of the values at some of the points, or else their count."""
        return np.asarray(np.bincount(self.regions[at], values, len(self.keys)), float)


def place_atlas(
    path: Path, lookup: Path | None, image: Path | None, template: GuideTemplate
) -> PlacedAtlas:
    """An atlas on any grid. It lies in the template, unless an ``image`` in its space is given."""
    atlas, region = read_label_map(path), template.region
    marked = atlas.with_values(atlas.values != 0)
    if not (image and marked.values.any()):
        remedy = "Give an FA image that lies in the atlas's space, by --atlas-image."
        require_in_template(path, marked, region, template.space, remedy)
    keys, regions = np.unique(atlas.within(marked), return_inverse=True)
    if len(keys) > _MOST_REGIONS:
        raise InputError(f"{path} has {len(keys):,} regions; the limit is {_MOST_REGIONS:,}.")
    # Each of an atlas's large voxels holds several of a scan's.
    parts = np.maximum(np.rint(atlas.voxel_size / region.voxel_size.min()), 1).astype(int)
    offsets = (np.indices(parts).reshape(3, -1).T + 0.5) / parts - 0.5
    points = (marked.places()[:, None] + offsets @ atlas.affine[:3, :3].T).reshape(-1, 3)
    places = region.places()
    if image:
        to_atlas, to_template = _registered(template.image, image)
        points, places = to_template(points), to_atlas(places)
    shown, inside = np.zeros(len(places)), marked.covers(places)
    shown[inside] = atlas.values[*np.rint(atlas.indices_of(places[inside])).astype(int).T]
    labels = region.with_values(region.filled(shown).values.astype(np.int32))
    names = _names(keys.tolist(), segment_names(path) | (read_lookup(lookup) if lookup else {}))
    return PlacedAtlas(points, regions.repeat(len(offsets)), keys.tolist(), names, labels)


def regional_means(alignment: Alignment, atlas: PlacedAtlas, kind: str) -> tuple[Floats, Floats]:
    """The unsmoothed means (members, regions), and the share of each region that is covered.

    A scan that lacks a region's darker end would seem brighter. So where it has no value, it is
    taken to differ from the cohort's mean as it does elsewhere in the region. If it covers less
    than 80%, its mean is NaN.
    """

    def sampled(index: int) -> tuple[Booleans, Floats]:
        transform = alignment.transform(index)
        if kind != "jacobian":
            image = alignment.members[index].read(kind)
            inside, values = sharp_samples(image, transform(atlas.points))
            return inside, values[:, 0]
        ratios = volume_ratios(transform, atlas.points, atlas.image.affine)
        inside = alignment.guides[index][0].covers(transform(atlas.points)) & (ratios > 0)
        return inside, np.log(ratios[inside])

    count, (total, seen) = len(alignment.members), np.zeros((2, len(atlas.points)))
    sums, masks = [], []
    for start in range(0, count, _SCANS_AT_ONCE):
        for inside, values in threaded_map(sampled, range(count)[start : start + _SCANS_AT_ONCE]):
            total[inside], seen[inside] = total[inside] + values, seen[inside] + 1
            sums.append(atlas.totals(inside, values))
            masks.append(np.packbits(inside))
    usual, means, shares = total / np.maximum(seen, 1), [], []
    level = atlas.totals(seen > 0, usual[seen > 0]) / np.maximum(atlas.totals(seen > 0), 1)
    for own, bits in zip(sums, masks, strict=True):
        inside = np.unpackbits(bits, count=len(usual)).view(bool)
        covered = atlas.totals(inside)
        means.append(level + (own - atlas.totals(inside, usual[inside])) / np.maximum(covered, 1))
        shares.append(covered / np.bincount(atlas.regions))
    return np.where(np.array(shares) >= _LEAST_COVERED, means, np.nan), np.array(shares)


def write_regional_means(
    folder: Path, members: list[CohortImage], template: GuideTemplate, atlas: PlacedAtlas, kind: str
) -> dict[str, Any]:
    """A table for each member, their listing, and all in one table. Returns a node's results."""
    alignment = template.alignment
    means, shares = regional_means(alignment, atlas, kind)

    def write(index: int, prefix: str) -> tuple[Path, float]:
        rows = zip(
            atlas.keys, atlas.names, means[index].tolist(), shares[index].tolist(), strict=True
        )
        path = write_table(
            folder / f"{prefix}regions.tsv", ("index", "name", "mean", "coverage"), rows
        )
        return path, float(shares[index].mean())

    if np.isnan(means).all():
        raise InputError("no scan covers any region of the atlas. Is it in the template's space?")
    if kind != "jacobian":
        require_one_unit(alignment.members, np.fmax.reduce(np.abs(means), axis=1))
    rows = [
        ({} if "participant_id" in member.cells else {"participant_id": member.name})
        | member.cells
        | {f"mean_{name}": value for name, value in zip(atlas.names, own.tolist(), strict=True)}
        for member, own in zip(alignment.members, means, strict=True)
    ]
    return write_members(folder / "scans.tsv", members, template, write) | {
        "scans": folder / "scans.tsv",
        "means": write_records(folder / "means.tsv", rows),
        "labels": write_image(folder / "dseg.nii.gz", atlas.image, {"Space": template.space}),
        "picture": write_outlines(
            folder / "picture.png", template.image, atlas.image, np.array(atlas.keys)
        ),
        "regions": len(atlas.keys),
    }


def _registered(template: Volume, path: Path) -> tuple[Transform, Transform]:
    """From the template to an image, and back."""
    image = read_image(path)
    image = image.with_values(np.nan_to_num(image.values))
    matrix = register_images(template, image, model="affine").matrix
    found = register_diffeomorphic(template, image, matrix, masked=True)
    if found.correlation < _LEAST_CORRELATION:
        raise InputError(
            f"{path} cannot be registered to the template: their local correlation is only "
            f"{found.correlation:.2f}. Give an FA image of a whole brain."
        )
    return found.warp, found.warp.inverse()


def _names(keys: list[int], known: dict[int, str]) -> list[str]:
    """A name that several numbers share gets the number too."""
    names = [known.get(key, str(key)) for key in keys]
    counts = Counter(names)
    return [f"{n} {key}" if counts[n] > 1 else n for key, n in zip(keys, names, strict=True)]
