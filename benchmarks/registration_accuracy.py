"""Dice and distortion of sphere-register, with and without fsaverage's white surface.

    python benchmarks/registration_accuracy.py FOLDER

FOLDER is that of parcellation_data.py. The warp's weights were chosen on sub-ecog and the people
in TUNED_ON, so only aomic and the other people are reported.

For miccai2012, Dice is that of a person's manual parcels against the majority vote of the other 24
people. For aomic it is as in sphere_mapping.py.
"""

import sys
import time
from dataclasses import replace
from pathlib import Path

import nibabel
import numpy as np
from scipy.spatial import KDTree

import timing
from morphosphere.io import fsaverage_sphere, read_labels, read_sphere, read_surface
from morphosphere.studies.surfaces.spheres import registration_target
from morphosphere.surface import Resampler, register, sphere_map
from morphosphere.surface.distortion import distortion
from morphosphere.surface.registration.grid import grid, locator
from parcellation_data import FOLDS, UNTOUCHED_FOLD, rows_of

TUNED_ON = ("1000", "1002", "1004", "1005", "1006", "1007", "1011", "1110")
LEVEL = 6


def targets(hemi):
    template = registration_target(hemi, None)
    return {"Folding alone": replace(template, white=None), "Default": template}


def registered(surface, sphere, template):
    start = time.process_time()
    found = register(surface, sphere, template)
    seconds, measured = time.process_time() - start, distortion(surface, found.sphere)
    return found.sphere, [measured.area, measured.edge, measured.folds, found.score, seconds]


def mean_dice(own, found):
    pairs = ((own == key, found == key) for key in np.unique(own[own > 0]))
    return np.mean([2 * (a & b).sum() / (a.sum() + b.sum()) for a, b in pairs])


def aparc_at_midthickness(image, white, pial, hemi):
    """1 to 35 in cortex, and 0 elsewhere."""
    image, middle = nibabel.load(image), (white.vertices + pial.vertices) / 2
    voxels = np.rint(nibabel.affines.apply_affine(np.linalg.inv(image.affine), middle)).astype(int)
    keys = np.asarray(image.dataobj, int)[tuple(voxels.T)] - {"L": 1000, "R": 2000}[hemi]
    return np.where((keys > 0) & (keys < 36), keys, 0)


def aparc_dice(own, sphere, hemi):
    """Of fsaverage5's aparc, carried by nearest vertex."""
    atlas = read_labels(timing.SUBJECTS / f"fsaverage5/label/{hemi.lower()}h.aparc.annot").keys
    nearest = KDTree(fsaverage_sphere().vertices).query(sphere.vertices[own > 0])[1]
    return mean_dice(own[own > 0], atlas[nearest])


def aomic():
    stem = timing.DATA / "aomic/fmriprep/sub-0001/anat/sub-0001"
    for hemi in "LR":
        white, pial = (
            read_surface(f"{stem}_hemi-{hemi}_{n}.surf.gii") for n in ("smoothwm", "pial")
        )
        own = aparc_at_midthickness(f"{stem}_desc-aparcaseg_dseg.nii.gz", white, pial, hemi)
        mapped = sphere_map(white).sphere
        for name, template in targets(hemi).items():
            sphere, figures = registered(white, mapped, template)
            timing.row(f"aomic, {hemi}", name, aparc_dice(own, sphere, hemi), *figures)


def voted_dice(spheres, labels, people):
    """Each of these people against the majority of everybody else."""
    keys = np.unique(np.concatenate(list(labels.values())))
    carried = {p: Resampler(spheres[p], grid(LEVEL)).labels(labels[p]) for p in spheres}
    votes = sum(own[:, None] == keys for own in carried.values())
    scores = {}
    for person in people:
        others = votes - (carried[person][:, None] == keys)
        chances = locator(LEVEL).interpolation(spheres[person].vertices) @ others
        scores[person] = mean_dice(labels[person], keys[chances.argmax(axis=1)])
    return scores


def miccai(root):
    people = sorted({row["person"] for row in rows_of("scans.tsv", "\t")})
    held_out = [person for person in people if person not in TUNED_ON]
    dice, figures = {}, {}
    for hemi in "LR":
        folders = {person: root / f"{person}_{hemi}" for person in people}
        labels = {p: read_labels(f / "parcels.label.gii").keys for p, f in folders.items()}
        for name, template in targets(hemi).items():
            spheres = {}
            for person, folder in folders.items():
                surface = read_surface(folder / "mesh/surface.surf.gii")
                mapped = read_sphere(folder / "map/sphere.surf.gii")
                spheres[person], own = registered(surface, mapped, template)
                figures.setdefault(name, []).append(own)
            dice.setdefault(name, []).append(voted_dice(spheres, labels, held_out))
    for title, chosen in (("held out", held_out), ("fold 2", people[UNTOUCHED_FOLD::FOLDS])):
        for name, sides in dice.items():
            mean = np.mean([side[person] for side in sides for person in chosen])
            timing.row(f"miccai2012, {title}", name, mean, *np.mean(figures[name], axis=0))


if __name__ == "__main__":
    columns = ("Dice", "Area distortion", "Edge distortion", "Folds", "Score", "CPU s")
    timing.heading("Registration", "Brains", "Warp", *columns)
    aomic()
    miccai(Path(sys.argv[1]))
