"""Distortion and Dice of our spheres, against FreeSurfer's and LaPy's.

Dice is the mean over the parcels of fsaverage5's aparc, carried by nearest vertex, against the
subject's aparc+aseg at mid-thickness. FreeSurfer's registration helped to make those labels, and
our defaults were chosen with this brain in view, so neither figure is held out.
"""

import lapy
import nibabel
import numpy as np
from lapy.diffgeo import tria_spherical_project
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from morphosphere.core.mesh import Mesh
from morphosphere.core.sphere import unit_sphere
from morphosphere.io.fsaverage import fsaverage_map, fsaverage_sphere, fsaverage_surface
from morphosphere.io.surfaces import read_labels, read_map, read_sphere, read_surface
from morphosphere.surface.distortion import distortion
from morphosphere.surface.mapping.sphere_map import sphere_map
from morphosphere.surface.registration.register import register
from morphosphere.surface.registration.template import template_from_maps
from timing import SUBJECTS

MIRROR = np.array([-1.0, 1.0, 1.0])


def fsaverage(hemi, axes=1.0):
    sphere = fsaverage_sphere()
    maps = (fsaverage_map(name, hemi) for name in ("sulc", "curv"))
    white = fsaverage_surface("white", hemi)
    return template_from_maps(
        sphere.with_vertices(sphere.vertices * axes),
        *maps,
        white.with_vertices(white.vertices * axes),
    )


def show(name, surface, sphere, *notes):
    found = distortion(surface, sphere)
    figures = f"folds {found.folds:3}  area {found.area:.3f}  edge {found.edge:.3f}"
    print(f"  {name:38}{figures}", *notes, sep="  ", flush=True)


def own_labels(folder, side):
    """The person's aparc at mid-thickness; 1 to 35 in cortex."""
    image = nibabel.load(folder / "sub-ecog/mri/aparc+aseg.mgz")
    surfaces = (read_surface(folder / f"sub-ecog/surf/{side}.{name}") for name in ("white", "pial"))
    middle = sum(surface.vertices for surface in surfaces) / 2
    voxels = np.rint(nibabel.affines.apply_affine(np.linalg.inv(image.affine), middle)).astype(int)
    return np.asarray(image.dataobj, int)[tuple(voxels.T)] - {"lh": 1000, "rh": 2000}[side]


def dice(own, atlas, sphere, template):
    """Mean parcel Dice of an atlas on the template, carried by nearest vertex."""
    cortex = (own > 0) & (own < 36)
    carried = atlas[KDTree(template.sphere.vertices).query(sphere.vertices[cortex])[1]]
    pairs = ((own[cortex] == key, carried == key) for key in np.unique(own[cortex]))
    return f"Dice {np.mean([2 * (a & b).sum() / (a.sum() + b.sum()) for a, b in pairs]):.3f}"


def ours(name, surface, template, own, atlas):
    mapped = sphere_map(surface)
    show(f"{name}: map", surface, mapped.sphere)
    result = register(surface, mapped.sphere, template)
    overlap = dice(own, atlas, result.sphere, template)
    show(f"{name}: register", surface, result.sphere, f"score {result.score:.3f}", overlap)
    return mapped.sphere, result


def compare(folder, side, name, rng):
    print(f"{side}.{name}")
    surf, hemi, other = folder / "sub-ecog/surf", *{"lh": "LR", "rh": "RL"}[side]
    surface, own = read_surface(surf / f"{side}.{name}"), own_labels(folder, side)
    atlases = {h: read_labels(folder / f"fsaverage5/label/{h.lower()}h.aparc.annot") for h in "LR"}
    template, atlas = fsaverage(hemi), atlases[hemi].keys

    show("FreeSurfer sphere", surface, read_sphere(surf / f"{side}.sphere"))
    theirs = read_sphere(surf / f"{side}.sphere.reg")
    show("FreeSurfer sphere.reg", surface, theirs, dice(own, atlas, theirs, template))
    try:
        peer = tria_spherical_project(lapy.TriaMesh(surface.vertices, surface.faces))
        show("LaPy", surface, unit_sphere(surface.with_vertices(peer.v)))
    except ValueError as error:
        print(f"  LaPy fails: {error}")

    sphere, result = ours("as given", surface, template, own, atlas)
    correlation = np.corrcoef(result.depth, read_map(surf / f"{side}.sulc"))[0, 1]
    print(f"  depth against FreeSurfer's sulc: r = {correlation:.3f}")
    print(
        f"  score against the wrong side: {register(surface, sphere, fsaverage(other)).score:.3f}"
    )

    order = rng.permutation(surface.n_vertices)
    vertices = rng.uniform(0.1, 10) * Rotation.random(rng=rng).apply(surface.vertices[order])
    copy = Mesh(vertices, np.argsort(order)[surface.faces])
    ours("turned, scaled, renumbered", copy, template, own[order], atlas)
    mirrored = copy.with_vertices(copy.vertices * MIRROR)
    ours("mirrored, as is fsaverage", mirrored, fsaverage(hemi, MIRROR), own[order], atlas)
    ours("mirrored, to other side", mirrored, fsaverage(other), own[order], atlases[other].keys)


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    for name in ("white", "pial"):
        for side in ("lh", "rh"):
            compare(SUBJECTS, side, name, rng)
