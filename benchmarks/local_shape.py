"""Does a dent stay local? Studies of 120 and 2,000, drawn from real hippocampi.

Each person's hippocampus is meshed, mapped and fitted with and without each dent, and the two sets
are aligned as one cohort that knows nothing of the dent. A study draws its people with replacement
and gives each the dent by the toss of a coin. One more study of 120 is aligned by itself.

    python benchmarks/local_shape.py CACHE_DIR [DENT ...]

The dents played no part in choosing the method's constants.
"""

import sys
from pathlib import Path

import numpy as np
from scipy import ndimage

from morphosphere.core import Spharm
from morphosphere.core.icosphere import icosphere
from morphosphere.io import read_label_map, read_table
from morphosphere.stats import permutation_test
from morphosphere.surface import (
    align_shapes,
    evaluate_spharm,
    fit_shape,
    mask_surface,
    spharm_geometry,
    sphere_map,
)
from morphosphere.surface.shapes.placing import as_series, shape_vectors
from timing import SUBJECTS, heading, row

DATA, GRID = SUBJECTS.parent / "hippocampus", icosphere(4)
DEPTH, FAR, STUDIES = 1.5, 10, 10


def pressed(volume, shape, vertex):
    """The mesh, moved inward along the smooth surface's normals within 7 mm of a point."""
    mesh, smooth = mask_surface(volume.labels > 0, volume.affine).mesh, Spharm(shape, 0.004)
    points = evaluate_spharm(Spharm(shape), GRID.vertices)
    away = np.linalg.norm(mesh.vertices - points[vertex], axis=1)
    inside = np.flatnonzero(away < 7)
    weights = np.exp(-((mesh.vertices[inside, None] - points) ** 2).sum(axis=2) / 2)
    normals = weights @ spharm_geometry(smooth, GRID.vertices).normals
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    vertices = mesh.vertices.copy()
    vertices[inside] -= DEPTH * np.cos(np.pi * away[inside, None] / 14) ** 2 * normals
    return mesh.with_vertices(vertices)


def eroded(volume, shape, vertex):
    """The mesh of the labels without their outer voxels within 4 mm of a point."""
    mask, centre = volume.labels > 0, evaluate_spharm(Spharm(shape), GRID.vertices[[vertex]])
    indices = np.moveaxis(np.indices(mask.shape), 0, -1)
    near = np.linalg.norm(
        indices @ volume.affine[:3, :3].T + volume.affine[:3, 3] - centre, axis=-1
    )
    outer = ndimage.distance_transform_edt(mask) <= DEPTH
    return mask_surface(mask & ~((near < 4) & outer), volume.affine).mesh


# How each dent is made, and a point near its centre, in mm from the middle of the mean shape.
DENTS = {
    "top": (pressed, (0, 0, 8)),
    "head": (pressed, (0, 22, -8)),
    "underside": (eroded, (0, 6, -14)),
    "edge": (eroded, (14, -6, 2)),
}


def fitted(mesh):
    return fit_shape(mesh, sphere_map(mesh).sphere).series


def cached(path, make):
    if not path.exists():
        np.save(path, [shape.coefficients for shape in make()])
    return [Spharm(coefficients, 1e-3) for coefficients in np.load(path)]


def aligned(shapes):
    return [member.aligned for member in align_shapes(shapes, size="keep").members]


def by_least_squares(shapes):
    return [as_series(vector) for vector in shape_vectors(shapes)]


def displacements(shapes):
    """The maps, and the mean's vertices."""
    mean = Spharm(np.mean([shape.weighted for shape in shapes], axis=0))
    points = np.array([evaluate_spharm(shape, GRID.vertices) for shape in shapes])
    normals = spharm_geometry(mean, GRID.vertices).normals
    return ((points - points.mean(axis=0)) * normals).sum(axis=2), points.mean(axis=0)


def found(members, in_place, vertex):
    """The dent's centre on the sphere of another alignment, which begins with the same shapes."""
    gaps = [
        evaluate_spharm(member.in_place, GRID.vertices)
        - evaluate_spharm(shape, GRID.vertices[[vertex]])
        for member, shape in zip(members, in_place, strict=False)
    ]
    return np.linalg.norm(gaps, axis=2).mean(axis=0).argmin()


def significant(maps, groups):
    design = np.column_stack([np.ones(len(groups)), groups])
    return permutation_test(maps.astype(np.float32), design, 1, permutations=499).p_fwe <= 0.05


def drawn(people, size, rng):
    """Rows of the cohort, whose second half has the dent; and the groups."""
    groups = rng.integers(2, size=size)
    return rng.integers(people, size=size) + people * groups, groups


def report(name, pose, shapes, centre):
    (maps, mean), people, rng = displacements(shapes), len(shapes) // 2, np.random.default_rng(0)
    effect = maps[people:].mean(axis=0) - maps[:people].mean(axis=0)
    far = np.linalg.norm(mean - mean[centre], axis=1) > FAR
    small, large = (
        np.array(
            [significant(maps[r], g) for r, g in (drawn(people, n, rng) for _ in range(STUDIES))]
        )
        for n in (120, 2000)
    )
    shares = large[:, far].sum(axis=1) / large.sum(axis=1)
    row(
        name, pose, -effect.min(), np.abs(effect[far]).max(), maps[:people].std(axis=0).mean(),
        f"{small[:, ~far].any(axis=1).sum()}/{STUDIES}", int(np.median(large.sum(axis=1))),
        f"{shares.mean():.1%} (median {np.median(shares):.1%}, most {shares.max():.1%})",
    )  # fmt: skip


def main(cache, names):
    cases = read_table(DATA / "cases.tsv", "labels")
    first = np.unique(cases["person"], return_index=True)[1]
    volumes = [read_label_map(DATA / cases["labels"][index]) for index in first]

    def placed():
        shapes = [fitted(mask_surface(v.labels > 0, v.affine).mesh) for v in volumes]
        cached(cache / "plain.npy", lambda: shapes)
        return [member.in_place for member in align_shapes(shapes, size="keep").members]

    in_place, plain = cached(cache / "placed.npy", placed), cached(cache / "plain.npy", None)
    mean = displacements(by_least_squares(in_place))[1]
    heading(
        f"Dents on {len(plain)} people", "Dent", "Pose", "Depth, mm", "Largest effect beyond 10 mm",
        "SD, mm", "Found at 120", "Significant at 2,000", "Of them, beyond 10 mm",
    )  # fmt: skip
    for name in names:
        make, near = DENTS[name]
        vertex = np.linalg.norm(mean - near, axis=1).argmin()
        pairs = zip(volumes, in_place, strict=True)
        meshes = (make(volume, shape.coefficients, vertex) for volume, shape in pairs)
        both = plain + cached(cache / f"{name}.npy", lambda meshes=meshes: map(fitted, meshes))
        members = align_shapes(both, size="keep").members
        cohort, centre = [member.aligned for member in members], found(members, in_place, vertex)
        report(name, "least squares", by_least_squares(cohort), centre)
        report(name, "default", cohort, centre)
        rng = np.random.default_rng(1)
        groups = rng.integers(2, size=120)
        rows = rng.permutation(len(plain))[:120] + len(plain) * groups
        maps = displacements(aligned([both[index] for index in rows]))[0]
        count = significant(maps, groups).sum()
        row(name, "default, 120 aligned alone", "", "", "", f"{count} vertices", "", "")


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(exist_ok=True)
    main(Path(sys.argv[1]), sys.argv[2:] or DENTS)
