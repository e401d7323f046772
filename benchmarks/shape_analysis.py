"""Correspondence, rescans and a planted bump, on real hippocampi and subcortical structures."""

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from morphosphere.core.icosphere import icosphere
from morphosphere.io import read_table
from morphosphere.io.volumes import read_label_map
from morphosphere.stats import permutation_test
from morphosphere.surface import evaluate_spharm, sphere_map
from morphosphere.surface.distortion import distortion
from morphosphere.surface.meshing.mask_surface import mask_surface
from morphosphere.surface.shapes.cohort import align_shapes
from morphosphere.surface.shapes.maps import MeanSurface
from morphosphere.surface.shapes.series import enclosed_volume, fit_shape
from timing import SUBJECTS, heading, row

DATA, GRID = SUBJECTS.parent, icosphere(4)
STRUCTURES = {"hippocampus": (48, 47), "amygdala": (32, 31), "caudate": (37, 36)}
STRUCTURES |= {"putamen": (58, 57), "pallidum": (56, 55), "thalamus": (60, 59)}


def fitted(mask, affine):
    surface = mask_surface(mask, affine).mesh
    sphere = sphere_map(surface).sphere
    assert distortion(surface, sphere).folds == 0
    return fit_shape(surface, sphere).series


def moved(mask, affine, rng):
    """The mask on a turned and shifted 1 mm grid, and the motion that takes it back."""
    turn, centre = Rotation.random(rng=rng), (affine @ [*ndimage.center_of_mass(mask), 1])[:3]
    back = np.eye(4)
    back[:3, :3], back[:3, 3] = turn.as_matrix(), centre - turn.apply(rng.random(3) + 45)
    copy = ndimage.affine_transform(
        mask.astype(np.float32), np.linalg.inv(affine) @ back, output_shape=(90,) * 3, order=1
    )
    return copy > 0.5, back


def copy_error(shape, mask, affine, others, rng):
    """Mean distance between corresponding points of a shape and its moved copy, within a group."""
    copy, back = moved(mask, affine, rng)
    members = align_shapes([shape, fitted(copy, np.eye(4)), *others], size="keep").members
    original, again = (evaluate_spharm(member.in_place, GRID.vertices) for member in members[:2])
    return np.linalg.norm(again @ back[:3, :3].T + back[:3, 3] - original, axis=1).mean()


def displacements(cohort):
    mean = MeanSurface(cohort.mean, GRID)
    return np.array([mean.compare(member.aligned).displacement for member in cohort.members])


def distances(cohort):
    """Squared distances between the members' displacement maps."""
    maps = displacements(cohort)
    return ((maps[:, None] - maps) ** 2).sum(axis=2) + np.diag(np.full(len(maps), np.inf))


def miccai(rng):
    scans = read_table(DATA / "miccai2012/scans.tsv", "scan")
    volumes = [read_label_map(DATA / f"miccai2012/{scan}_glm.nii.gz") for scan in scans["scan"]]
    people = np.array(scans["person"])
    rescanned = [k for k, person in enumerate(people) if (people == person).sum() == 2]
    heading(
        "miccai2012", "Structure", "Largest rotation", "Least margin", "Volume error, median",
        "Rescans matched", "Copy alone, mm", "Copy in a group, mm",
    )  # fmt: skip
    total = 0
    for name, numbers in STRUCTURES.items():
        for side, number in zip(("left", "right"), numbers, strict=True):
            masks = [(volume.labels == number, volume.affine) for volume in volumes]
            shapes = [fitted(*mask) for mask in masks]
            cohort = align_shapes(shapes, size="keep")
            total = total + (squares := distances(cohort))
            matched = sum(people[squares[k].argmin()] == people[k] for k in rescanned)
            labelled = [mask.sum() * abs(np.linalg.det(affine)) for mask, affine in masks]
            error = np.median(np.abs(np.divide(list(map(enclosed_volume, shapes)), labelled) - 1))
            copies = [
                [copy_error(shapes[k], *masks[k], others, rng) for k in range(3)]
                for others in ([], shapes[10:20])
            ]
            row(
                f"{side} {name}",
                max(member.degrees for member in cohort.members),
                min(member.margin for member in cohort.members),
                f"{error:.2%}",
                f"{matched}/{len(rescanned)}",
                *(f"{np.mean(errors):.2f} (max {max(errors):.2f})" for errors in copies),
            )
    matched = sum(people[total[k].argmin()] == people[k] for k in rescanned)
    print(
        f"\nOver all structures, {matched} of {len(rescanned)} rescans are nearest to their pair."
    )


def with_bump(volume, member, vertex):
    """Add the voxels within 3 mm of a point of the surface that lie within 1.5 mm of the mask."""
    mask, centre = volume.labels > 0, evaluate_spharm(member.in_place, GRID.vertices[[vertex]])
    positions = (
        np.moveaxis(np.indices(mask.shape), 0, -1) @ volume.affine[:3, :3].T + volume.affine[:3, 3]
    )
    near = np.linalg.norm(positions - centre, axis=-1) < 3
    return mask | (near & (ndimage.distance_transform_edt(~mask) <= 1.5))


def hippocampi(rng):
    cases = read_table(DATA / "hippocampus/cases.tsv", "labels")
    volumes = [read_label_map(DATA / "hippocampus" / name) for name in cases["labels"]]
    shapes = [fitted(volume.labels > 0, volume.affine) for volume in volumes]
    cohort = align_shapes(shapes, size="keep")
    members = cohort.members
    heading("Hippocampus set", "Shapes", "Largest rotation", "Least margin", "Flagged")
    rotation, margin = max(m.degrees for m in members), min(m.margin for m in members)
    row(len(members), rotation, margin, sum(bool(member.flags) for member in members))
    people, person = np.unique(cases["person"], return_inverse=True)
    chosen, mean = rng.permutation(len(people)) % 2, MeanSurface(cohort.mean, GRID).surface
    vertex = int(
        np.linalg.norm(mean.vertices - mean.vertices.mean(axis=0) - [0, 0, 8], axis=1).argmin()
    )
    bumped = [
        fitted(with_bump(volume, member, vertex), volume.affine) if chosen[who] else shape
        for volume, member, shape, who in zip(volumes, cohort.members, shapes, person, strict=True)
    ]

    def tested(maps, groups, permutations=5000):
        by_person = np.array([maps[person == k].mean(axis=0) for k in range(len(people))])
        design = np.column_stack([np.ones(len(people)), groups])
        return permutation_test(by_person, design, 1, permutations=permutations)

    heading("Half of the people", "Set", "Least p", "Significant", "Within 6 mm", "Peak, mm away")
    away, plain = (
        np.linalg.norm(mean.vertices - mean.vertices[vertex], axis=1),
        displacements(cohort),
    )
    for name, maps in {
        "As it is": plain,
        "Bumped": displacements(align_shapes(bumped, size="keep")),
    }.items():
        found = (test := tested(maps, chosen)).p_fwe <= 0.05
        row(
            name,
            test.p_fwe.min(),
            int(found.sum()),
            int((away[found] < 6).sum()),
            away[test.t.argmax()],
        )
    errors = sum(
        tested(plain, rng.permutation(chosen), 999).p_fwe.min() <= 0.05 for _ in range(500)
    )
    print(f"\nOf 500 further random halves of the unmodified set, {errors} yield anything.")


if __name__ == "__main__":
    hippocampi(np.random.default_rng(0))
    miccai(np.random.default_rng(0))
