"""Small labelled scans whose right answer is known."""

import nibabel as nib
import numpy as np

from datasets import bean
from morphosphere.core.volume import Volume
from morphosphere.segmentation import LabelledScan

LABELS = (7, 300)


def phantom(seed, shape=(26, 34, 22), affine=None, bump=0.0):
    """A bean in two halves of one brightness, which only position tells apart, among other blobs.

    Each seed has its own size, place, units and noise. The bean lies near (-15, 0, 0).
    """
    rng = np.random.default_rng(seed)
    if affine is None:
        affine = nib.affines.from_matvec(np.eye(3), [-14, 0, 0] - (np.array(shape) - 1) / 2)
    points = nib.affines.apply_affine(affine, np.moveaxis(np.indices(shape), 0, -1))
    scale, shift = rng.normal(1, 0.04), rng.normal(0, 1, 3) * (np.array(shape) > 1)
    points = points - shift
    body = bean(scale, bump)(points)
    x, y, z = np.moveaxis(points, -1, 0)
    bright = np.hypot(x + 6, y + 2) < 3
    dark = (x + 22) ** 2 + (y - 8) ** 2 + z**2 < 14
    image = 100 + 60 * body + (120 * bright - 70 * dark) * ~body + rng.normal(0, 10, shape)
    labels = (body * np.where(y > 0, *LABELS)).astype(np.int16)
    return Volume(np.float32(image * 10 ** rng.uniform(-2, 3)), affine), Volume(labels, affine)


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
