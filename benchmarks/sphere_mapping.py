"""Spherical mapping and registration against FreeSurfer's results and LaPy's time.

python benchmarks/sphere_mapping.py [--data ../shared/data] [--largest 1000000]
"""

import argparse
import time
from pathlib import Path

import lapy
import nibabel
import numpy as np
from lapy.diffgeo import tria_spherical_project
from scipy.spatial import ConvexHull, KDTree
from scipy.spatial.transform import Rotation

from morphosphere.core.locate import SphereLocator
from morphosphere.core.mesh import Mesh
from morphosphere.core.sphere import unit_sphere
from morphosphere.core.threads import thread_count
from morphosphere.core.topology import closed_surface
from morphosphere.io.fsaverage import fsaverage_map, fsaverage_sphere, fsaverage_surface
from morphosphere.io.surfaces import read_labels, read_map, read_sphere, read_surface
from morphosphere.surface.distortion import distortion
from morphosphere.surface.mapping.sphere_map import sphere_map
from morphosphere.surface.registration.register import register
from morphosphere.surface.registration.template import template_from_maps

MIRROR = np.array([-1.0, 1.0, 1.0])


def timed(function, *arguments):
    wall, cpu = time.perf_counter(), time.process_time()
    result = function(*arguments)
    return result, f"{time.perf_counter() - wall:5.1f} s ({time.process_time() - cpu:.1f} CPU)"


def fsaverage(hemi, axes=1.0):
    sphere = fsaverage_sphere()
    maps = (fsaverage_map(name, hemi) for name in ("sulc", "curv"))
    return template_from_maps(sphere.with_vertices(sphere.vertices * axes), *maps)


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


def ours(name, surface, template, own=None, atlas=None):
    mapped, seconds = timed(sphere_map, surface)
    show(f"{name}: map", surface, mapped.sphere, seconds)
    result, seconds = timed(register, surface, mapped.sphere, template)
    overlap = [] if own is None else [dice(own, atlas, result.sphere, template)]
    show(
        f"{name}: register", surface, result.sphere, seconds, f"score {result.score:.3f}", *overlap
    )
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
        peer, seconds = timed(
            tria_spherical_project, lapy.TriaMesh(surface.vertices, surface.faces)
        )
        show("LaPy", surface, unit_sphere(surface.with_vertices(peer.v)), seconds)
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


def remeshed(surface, sphere, count):
    """The surface, sampled through its sphere at the points of a Fibonacci spiral."""
    heights = 1 - (2 * np.arange(count) + 1) / count
    rings = np.sqrt(1 - heights**2) * np.exp(1j * np.pi * (3 - 5**0.5) * np.arange(count))
    points = np.column_stack([rings.real, rings.imag, heights])
    vertices = SphereLocator(sphere).interpolation(points) @ surface.vertices
    return closed_surface(Mesh(vertices, ConvexHull(points).simplices))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[2] / "shared/data")
    parser.add_argument("--largest", type=int, default=1_000_000, help="most vertices to time")
    arguments = parser.parse_args()
    folder, rng = arguments.data / "freesurfer", np.random.default_rng(0)

    print(f"{thread_count()} threads\nfsaverage5 white, 10,242 vertices")
    for name in ("first call", "compiled"):
        ours(name, fsaverage_surface("white", "L"), fsaverage("L"))
    for name in ("white", "pial"):
        for side in ("lh", "rh"):
            compare(folder, side, name, rng)

    print("lh.white, remeshed")
    surface = read_surface(folder / "sub-ecog/surf/lh.white")
    sphere = sphere_map(surface).sphere
    for count in (500, 10_000, 100_000, 300_000, 1_000_000):
        if count <= arguments.largest:
            ours(f"{count:,} vertices", remeshed(surface, sphere, count), fsaverage("L"))


if __name__ == "__main__":
    main()
