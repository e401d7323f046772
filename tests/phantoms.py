"""Small labelled scans whose right answer is known."""

import nibabel as nib
import numpy as np

from morphosphere.core.volume import Volume
from morphosphere.pipelines.simulation.beans import bean_scan
from morphosphere.segmentation import LabelledScan

LABELS = (7, 300)


def phantom(seed, shape=(26, 34, 22), affine=None):
    return bean_scan(np.random.default_rng(seed), shape, affine, LABELS)


def two_sides(left, right):
    """A scan and its labels, of two phantoms. The second is mirrored, and numbered 1000 higher."""
    (first, own), (second, other) = phantom(left), phantom(right)
    values = np.r_[first.values / first.values.mean(), second.values[::-1] / second.values.mean()]
    labels = np.r_[own.values, np.where(other.values, other.values + 1000, 0)[::-1]]
    return Volume(values, first.affine), labels


def cohort(count=6, **options):
    return [LabelledScan(f"{k}", f"{k}", lambda k=k: phantom(k, **options)) for k in range(count)]


def save(path, volume):
    path.parent.mkdir(parents=True, exist_ok=True)
    nib.save(nib.Nifti1Image(volume.values, volume.affine), path)
    return path


def write_cohort(folder, count=6, **options):
    rows = ["image\tlabels\tperson"]
    for k in range(count):
        for name, volume in zip(("scan", "traced"), phantom(k, **options), strict=True):
            save(folder / f"{name}{k}.nii.gz", volume)
        rows.append(f"scan{k}.nii.gz\ttraced{k}.nii.gz\tsub-{k}")
    (folder / "scans.tsv").write_text("\n".join(rows) + "\n")
    return folder / "scans.tsv"


def overlap(first, second):
    """Dice of two masks."""
    return 2 * np.sum(first & second) / (first.sum() + second.sum())
