"""Mapping and registration of one real person, with FreeSurfer's results as the standard."""

import nibabel
import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from morphosphere.core.mesh import Mesh
from morphosphere.io.fsaverage import fsaverage_sphere
from morphosphere.io.surfaces import read_labels, read_sphere, read_surface
from morphosphere.studies.surfaces.spheres import registration_target
from morphosphere.surface.distortion import distortion
from morphosphere.surface.mapping.sphere_map import sphere_map
from morphosphere.surface.registration.register import register


def mean_dice(folder, side, points):
    """fsaverage's aparc, by nearest vertex, against the person's own at mid-thickness."""
    image = nibabel.load(folder / "sub-ecog/mri/aparc+aseg.mgz")
    surfaces = (read_surface(folder / f"sub-ecog/surf/{side}.{name}") for name in ("white", "pial"))
    middle = sum(surface.vertices for surface in surfaces) / 2
    voxels = np.rint(nibabel.affines.apply_affine(np.linalg.inv(image.affine), middle)).astype(int)
    own = np.asarray(image.dataobj, int)[tuple(voxels.T)] - {"lh": 1000, "rh": 2000}[side]
    cortex = (own > 0) & (own < 36)
    atlas = read_labels(folder / f"fsaverage5/label/{side}.aparc.annot").keys
    own, carried = own[cortex], atlas[KDTree(fsaverage_sphere().vertices).query(points[cortex])[1]]
    pairs = ((own == key, carried == key) for key in np.unique(own))
    return np.mean([2 * (a & b).sum() / (a.sum() + b.sum()) for a, b in pairs])


@pytest.mark.parametrize("side", ["lh", "rh"])
# From the pial surface, Dice falls up to 0.02 short of what the white surface gives.
@pytest.mark.parametrize(("name", "least_dice"), [("white", 0.88), ("pial", 0.86)])
def test_a_turned_rescaled_renumbered_hemisphere_beats_freesurfer(
    data, rng, side, name, least_dice
):
    folder, hemi = data / "freesurfer", side[0].upper()
    original = read_surface(folder / f"sub-ecog/surf/{side}.{name}")
    theirs, theirs_registered = (
        distortion(original, read_sphere(folder / f"sub-ecog/surf/{side}.{suffix}"))
        for suffix in ("sphere", "sphere.reg")
    )
    numbers = rng.permutation(original.n_vertices)
    vertices = 0.37 * Rotation.random(rng=rng).apply(original.vertices)
    surface = Mesh(vertices[np.argsort(numbers)], numbers[original.faces])

    mapped = sphere_map(surface)
    ours = distortion(surface, mapped.sphere)
    assert mapped.converged
    assert ours.folds == 0
    assert ours.area <= theirs.area / 2
    assert ours.edge <= theirs.edge

    result = register(surface, mapped.sphere, registration_target(hemi, None))
    ours = distortion(surface, result.sphere)
    assert result.converged
    assert not result.failed
    assert ours.folds == 0
    assert ours.area <= theirs_registered.area
    assert ours.edge <= theirs_registered.edge
    assert mean_dice(folder, side, result.sphere.vertices[numbers]) >= least_dice
