"""The built-in model on real scans that it did not learn from. About 5 CPU minutes.

python benchmarks/head_accuracy.py [manual freesurfer changed prior] [--held-out MODEL]

Dice is the mean over both sides of the thalamus, caudate, putamen, pallidum, hippocampus and
amygdala, on the scan's own grid. The shipped model has seen all of ``t1w``, so ``freesurfer`` takes
the model without three of its people, which model_building/build.py writes to ``--held-out``.
``prior`` spoils five scans, and segments each with and without the shape prior.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from morphosphere.core.volume import Volume
from morphosphere.io import read_image
from morphosphere.io.models import open_model
from morphosphere.segmentation import dice
from morphosphere.segmentation.heads.layout import NUMBERS, STRUCTURES
from morphosphere.segmentation.heads.model import HeadModel
from morphosphere.segmentation.rasters import Grid, Raster, affine_of, raster_of
from morphosphere.studies.segmentation.heads import built_in_model, segment_head
from timing import DATA, SUBJECTS, heading, row

MANUAL = [52, 60, 37, 58, 56, 48, 32, 30, 51, 59, 36, 57, 55, 47, 31, 23]
TWELVE = [*range(1, 7), *range(9, 15)]
RESCANS = [(1003, 1023), (1004, 1024), (1005, 1025), (1018, 1038), (1019, 1039)]
SPOILT = (1002, 1007, 1036, 1113, 1119)
AOMIC_ETIV = 1_560_839


def regions(labels, numbers):
    lookup = np.zeros(max(labels.values.max(), max(numbers)).astype(int) + 1, np.uint8)
    lookup[numbers] = np.arange(1, len(numbers) + 1)
    return Raster(lookup[labels.values.astype(int)], labels.affine)


def scores(found, truth):
    own = regions(found.labels, NUMBERS).on(truth.grid, 0, "NearestNeighbor")
    return dice(own, truth.values, len(NUMBERS) + 1)


def traced(scan):
    image = read_image(DATA / f"miccai2012-t1w/{scan}_T1w.nii.gz")
    return image, regions(read_image(DATA / f"miccai2012/{scan}_glm.nii.gz"), MANUAL)


def report(name, found, own):
    by_name = (f"{value:.3f}" for value in own.reshape(2, -1).mean(axis=0))
    icv = f"{found.head.intracranial_mm3 / 1000:.0f}" if found else ""
    row(name, f"{own[TWELVE].mean():.3f}", *by_name, icv, "; ".join(found.flags if found else []))


def manual(_):
    heading("Against manual labels", "Scan", "Dice", *STRUCTURES, "Intracranial ml", "Flags")
    every, sizes = [], {}
    for scan in sorted(int(path.name[:4]) for path in DATA.glob("miccai2012-t1w/*.nii.gz")):
        image, truth = traced(scan)
        every.append(scores(found := segment_head(image), truth))
        report(str(scan), found, every[-1])
        drawn = np.bincount(truth.values.ravel())[1:] * abs(np.linalg.det(truth.affine))
        sizes[scan] = [one[TWELVE] for one in (found.volumes, found.expected_volumes, drawn)]
        sizes[scan].append(np.full(len(TWELVE), found.intracranial_mm3))
    report("Mean", None, np.mean(every, axis=0))
    first, second = (
        np.array([sizes[scan] for scan in visit]) for visit in zip(*RESCANS, strict=True)
    )
    differences = 200 * np.abs(first - second) / (first + second)
    heading("Rescans", "Volumes", "Median difference, %", "Largest")
    for k, name in enumerate(("Labels", "Probabilities", "Manual labels", "Intracranial")):
        row(name, f"{np.median(differences[:, k]):.2f}", f"{differences[:, k].max():.1f}")


def freesurfer(held_out):
    heading("Against FreeSurfer", "Scan", "Dice", *STRUCTURES, "Intracranial ml", "Flags")
    ecog = SUBJECTS / "sub-ecog/mri"
    cases, every = [("sub-ecog", ecog / "brain.mgz", ecog / "aseg.mgz", None)], []
    if held_out:
        with open_model(held_out, "head") as (arrays, _):
            model = HeadModel.from_arrays(arrays)
        for name, kind in (("aomic-0001", "orig"), ("ds002422-05", "norm"), ("ds002422-10", "nu")):
            cases.append((name, *(DATA / f"t1w/{name}_{k}.mgz" for k in (kind, "aseg")), model))
    for name, image, labels, model in cases:
        found = segment_head(read_image(image), model)
        every.append(scores(found, regions(read_image(labels), NUMBERS)))
        report(name, found, every[-1])
    if held_out:
        report("Mean of the three", None, np.mean(every[1:], axis=0))
    print(f"\nFreeSurfer's eTIV of aomic-0001 is {AOMIC_ETIV / 1000:.0f} ml.")


def averaged(image, steps):
    values = ndimage.uniform_filter(
        np.float32(image.values), steps, origin=[-(k // 2) for k in steps]
    )
    grid = affine_of(np.diag(steps), (np.array(steps) - 1) / 2)
    return Volume(values[*(slice(None, None, k) for k in steps)], image.affine @ grid)


def noisy(image, share, rng):
    spread = share * np.quantile(image.values[image.values > 0], 0.85)
    real, imaginary = rng.normal(0, spread, (2, *image.grid))
    return image.with_values(np.hypot(image.values + real, imaginary))


def lesioned(image, truth, rng):
    """A dark ball of 3 to 5.5 mm radius in each thalamus, caudate, putamen and hippocampus."""
    values, places = image.values.astype(np.float32), image.points_at(np.indices(image.grid).T).T
    dark = 0.25 * np.quantile(values[values > 0], 0.85)
    for region in (2, 3, 4, 6, 10, 11, 12, 14):
        centre = rng.choice(truth.grid.positions(truth.values == region))
        away = np.linalg.norm(places - centre[:, None, None, None], axis=0)
        values += np.clip(rng.uniform(3, 5.5) + 0.5 - away, 0, 1) * (dark - values)
    return image.with_values(values)


def changed(_):
    heading("One scan, changed", "Change", "Dice", *STRUCTURES, "Intracranial ml", "Flags")
    image, truth = traced(1113)
    finer = raster_of(image.with_values(np.float32(image.values)))
    halving = affine_of(np.eye(3) / 2, np.full(3, -0.25))
    fine = Grid(tuple(2 * size for size in finer.grid.shape), finer.affine @ halving)
    ramp = np.exp(np.linspace(-0.8, 0.8, image.grid[1]))[:, None]
    cases = {
        "None": (image, np.eye(4)),
        "0.5 mm": (Volume(finer.on(fine, 0), fine.affine), np.eye(4)),
        "2 mm": (averaged(image, (2, 2, 2)), np.eye(4)),
        "Shaded fivefold": (image.with_values(image.values * ramp), np.eye(4)),
    }
    for name, degrees, size in (
        ("Tilted 35°", 35, 1),
        ("Upside down", 180, 1),
        ("0.75 x", 0, 0.75),
    ):
        turn = Rotation.from_rotvec([degrees, 0, 0], degrees=True).as_matrix()
        cases[name] = image, affine_of(size * turn, np.array([40.0, -90, 25]))
    for name, (scan, move) in cases.items():
        found = segment_head(Volume(scan.values, move @ scan.affine))
        report(name, found, scores(found, Raster(truth.values, move @ truth.affine)))


def prior(_):
    heading("The shape prior", "Scans", "Dice without it", "Dice with it", "Scans that gain")
    rng, model, found = np.random.default_rng(0), built_in_model(), {}
    models = replace(model, labeller=replace(model.labeller, shapes=())), model
    for image, truth in map(traced, SPOILT):
        cases = {
            "As they are": image,
            "Noise at 25% of white matter": noisy(image, 0.25, rng),
            "Slices of 5 mm": averaged(image, tuple(rng.permutation([1, 1, 5]))),
            "Eight lesions": lesioned(image, truth, rng),
        }
        for name, scan in cases.items():
            pair = [scores(segment_head(scan, one), truth)[TWELVE].mean() for one in models]
            found.setdefault(name, []).append(pair)
    for name, pairs in found.items():
        means = (f"{mean:.4f}" for mean in np.mean(pairs, axis=0))
        row(name, *means, f"{np.sum(np.diff(pairs) > 0)} of {len(pairs)}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (manual, freesurfer, changed, prior)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--held-out", type=Path)
    given = parser.parse_args()
    for name in given.parts:
        parts[name](given.held_out)
