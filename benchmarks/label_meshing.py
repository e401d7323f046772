"""Label maps to surfaces on real data, judged by libigl against the faces of the labelled voxels.

python benchmarks/label_meshing.py [--every 1] [--only masks structures hemispheres splines]
"""

import argparse
import tempfile
from pathlib import Path

import igl
import nibabel
import numpy as np
from igl.copyleft.cgal import remesh_self_intersections
from nibabel.affines import apply_affine

from morphosphere.core.errors import MorphosphereError
from morphosphere.interfaces.nodes.label_mesh import label_mesh
from morphosphere.interfaces.nodes.tps_mesh import tps_mesh
from morphosphere.io import read_surface
from morphosphere.surface.mapping.sphere_map import sphere_map
from timing import SUBJECTS, heading, row

DATA = SUBJECTS.parent
STRUCTURES = [[n] for n in (31, 32, 36, 37, 47, 48, 55, 56, 57, 58, 59, 60)]
HEMISPHERES = [[45, 30, 37, 50, 52, 56, 58, 60, 62], [44, 23, 36, 49, 51, 55, 57, 59, 61]]
SLICE_STEP = 4


def voxel_boundary(mask, affine):
    """Two loose triangles for each face between a labelled voxel and another."""
    indices = np.argwhere(mask)
    box = np.pad(mask[tuple(map(slice, indices.min(0), indices.max(0) + 1))], 1)
    square = np.array([[0, -1, -1], [0, 1, -1], [0, 1, 1], [0, -1, -1], [0, 1, 1], [0, -1, 1]]) / 2
    corners = []
    for axis in range(3):
        centres = np.argwhere(np.diff(box, axis=axis)) + np.eye(3)[axis] / 2 + indices.min(0) - 1
        corners.append((centres[:, None] + np.roll(square, axis, axis=1)).reshape(-1, 3))
    vertices = apply_affine(affine, np.vstack(corners))
    return vertices, np.arange(len(vertices)).reshape(-1, 3)


def mean_distance(source, target):
    """Over the area of the source, from one random point in each of its triangles."""
    vertices, faces = source
    weights = np.random.default_rng(0).dirichlet(np.ones(3), len(faces))
    points = np.einsum("fk,fki->fi", weights, vertices[faces])
    distances = np.sqrt(igl.point_mesh_squared_distance(points, *target)[0])
    return np.average(distances, weights=igl.doublearea(vertices, faces))


def judged(result, mask, affine):
    mesh = read_surface(result.surface)
    ours, theirs = (mesh.vertices, mesh.faces.astype(np.int64)), voxel_boundary(mask, affine)
    labelled = mask.sum() * abs(np.linalg.det(affine))
    enclosed = np.linalg.det(mesh.vertices[mesh.faces]).sum() / 6
    sphere_map(mesh)
    return {
        "Volume error, %": 100 * abs(enclosed / labelled - 1),
        "Surface to labels, mm": mean_distance(ours, theirs),
        "Labels to surface, mm": mean_distance(theirs, ours),
        "Handles": result.handles,
        "Islands": result.islands,
        "Changed by repair, %": 100 * (result.added_mm3 + result.removed_mm3) / labelled,
        "Smallest angle, degrees": np.degrees(igl.internal_angles(*ours).min()),
        "Crossing pairs of triangles": len(remesh_self_intersections(*ours, detect_only=True)[2]),
    }


def from_labels(path, labels, mask, affine, folder):
    return label_mesh(path, out_dir=folder, labels=list(map(str, labels)))


def from_slices(path, labels, mask, affine, folder):
    drawn = mask & (np.arange(mask.shape[1]) % SLICE_STEP == 0)[:, None]
    nibabel.Nifti1Image(drawn.astype(np.uint8), affine).to_filename(folder / "drawn.nii")
    return tps_mesh(folder / "drawn.nii", out_dir=folder, labels=["1"])


def survey(title, paths, label_sets, mesher, folder):
    figures, failures = {}, []
    for path in paths:
        image = nibabel.load(path)
        volume = np.asarray(image.dataobj)
        for labels in label_sets:
            mask = np.isin(volume, labels)
            try:
                found = judged(mesher(path, labels, mask, image.affine, folder), mask, image.affine)
            except MorphosphereError as error:
                failures.append(f"{path.name} {labels}: {error}")
                continue
            for name, value in found.items():
                figures.setdefault(name, []).append(value)
    total = len(paths) * len(label_sets)
    title = f"{title}: {total - len(failures)} of {total} meshed and mapped to the sphere"
    heading(title, "", "Least", "Median", "Most")
    for name, values in sorted(figures.items()):
        row(name, *map(float, np.quantile(values, [0, 0.5, 1])))
    print(*failures, sep="\n")


def main():
    masks = sorted(DATA.glob("hippocampus/labels/*.nii.gz"))
    scans = sorted(DATA.glob("miccai2012/*.nii.gz"))
    surveys = {
        "masks": ("Hippocampus masks", masks, [[1, 2]], from_labels),
        "structures": ("Subcortical structures", scans, STRUCTURES, from_labels),
        "hemispheres": ("Filled hemispheres", scans, HEMISPHERES, from_labels),
        "splines": (f"Hippocampi from every {SLICE_STEP}th slice", masks, [[1, 2]], from_slices),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--every", type=int, default=1, help="use only every n-th image")
    parser.add_argument("--only", nargs="+", choices=surveys, default=list(surveys))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for title, paths, label_sets, mesher in map(surveys.get, options.only):
            survey(title, paths[:: options.every], label_sets, mesher, Path(folder))


if __name__ == "__main__":
    main()
