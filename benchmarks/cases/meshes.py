"""Methods on a hemisphere: the real one, or one remeshed from it."""

import numpy as np

from harness.case import Case, Peer
from morphosphere import core, io
from morphosphere import surface as methods
from peers import meshes as peers
from timing import SURF

REAL = 112_997
VERTICES = ("{:,} vertices", (10_242, REAL, 10 * REAL))
_REAL_ONLY = (VERTICES[0], (None, REAL, None))


def brain(vertices=REAL):
    """The left white surface and its registered sphere; or these on a Fibonacci spiral."""
    from scipy.spatial import ConvexHull

    from morphosphere.core.topology import closed_surface

    white, sphere = io.read_surface(SURF / "lh.white"), io.read_sphere(SURF / "lh.sphere.reg")
    if vertices == REAL:
        return white, sphere
    heights = 1 - (2 * np.arange(vertices) + 1) / vertices
    rings = np.sqrt(1 - heights**2) * np.exp(1j * np.pi * (3 - 5**0.5) * np.arange(vertices))
    points = np.column_stack([rings.real, rings.imag, heights])
    spiral = closed_surface(core.Mesh(points, ConvexHull(points).simplices))
    return methods.Resampler(sphere, spiral).surface(white), spiral


def hemisphere(folder, vertices):
    white, sphere = brain(vertices)
    noise = np.random.default_rng(0).normal(size=vertices)
    return {
        "surface": io.write_surface(folder / "white.surf.gii", white),
        "sphere": io.write_sphere(folder / "sphere.surf.gii", sphere, registered=True),
        "values": io.write_map(folder / "noise.shape.gii", noise),
        "target": io.write_sphere(folder / "41k.surf.gii", io.fsaverage_sphere("41k")),
    }


def unregistered(folder, vertices):
    """With FreeSurfer's sphere from before its registration."""
    white, sphere = brain(vertices)
    carry = methods.Resampler(brain()[1], sphere).surface
    own = io.read_sphere(SURF / "lh.sphere")
    own = own if vertices == REAL else carry(own)
    return {
        "surface": io.write_surface(folder / "white.surf.gii", white),
        "sphere": io.write_sphere(folder / "sphere.surf.gii", own, registered=False),
        "hemi": "L",
    }


def with_network(folder, vertices):
    """The default model, trained too briefly to be accurate."""
    from hemispheres import write_cohort
    from morphosphere.interfaces.execution import execute
    from morphosphere.interfaces.nodes.train_unet import train_unet

    if not ((model := folder.parent / "model") / "model.json").exists():
        table = write_cohort(folder / "cohort", "L")
        execute(train_unet, table=table, target="labels", epochs=1, out_dir=model)
    return unregistered(folder, vertices) | {"model": model}


def fresh(mesh):
    """A copy with no cached areas, normals or connectivity."""
    from morphosphere.core import connectivity

    connectivity._connectivity.cache_clear()
    return core.Mesh(mesh.vertices, mesh.faces)


def sphere_map(clock, surface, **_):
    mesh = io.read_surface(surface)
    clock(lambda: methods.sphere_map(fresh(mesh)))


def register(clock, surface, sphere, hemi):
    from morphosphere.studies.surfaces.spheres import registration_target

    mesh, ball = io.read_surface(surface), io.read_sphere(sphere)
    template = registration_target(hemi, None)
    clock(lambda: methods.register(fresh(mesh), fresh(ball), template))


def curvature(clock, surface, **_):
    mesh = io.read_surface(surface)
    return clock(lambda: methods.mesh_curvature(fresh(mesh)).maps())["mean"]


def smooth(clock, surface, values, fwhm, **_):
    mesh, noise = io.read_surface(surface), io.read_map(values)
    return clock(lambda: methods.heat_smooth(fresh(mesh), noise, fwhm))


def resample(clock, values, sphere, target, **_):
    noise, spheres = io.read_map(values), [io.read_sphere(path) for path in (sphere, target)]
    clock(lambda: methods.Resampler(*map(fresh, spheres)).values(noise))


def parcellate(clock, surface, sphere, hemi, model):
    """Registration, features and networks. unet_speed.py has the network alone, with its peers."""
    from pathlib import Path

    from morphosphere.studies.parcellation.features import model_inputs
    from morphosphere.studies.parcellation.stored_models import load_surface_model

    def labels():
        found = model_inputs(trained, Path(surface), hemi, Path(sphere), None, None)
        return trained.labels(found.features, found.placed.points, hemi)

    trained = load_surface_model(model)
    clock(labels)


LAPY = Peer("LaPy", peers.lapy_sphere, up_to="usual")
LIBIGL = (
    Peer("libigl", peers.igl_curvature, {"rings": 5}, up_to="usual"),
    Peer("libigl, 2 rings as ours", peers.igl_curvature, {"rings": 2}),
)
SMOOTHING = Peer("Workbench", peers.WORKBENCH_SMOOTHING, up_to="usual")
RESAMPLING = Peer("Workbench", peers.WORKBENCH_RESAMPLING)
CASES = [
    Case("sphere-map", *VERTICES, hemisphere, sphere_map, "sphere_map", peers=(LAPY,)),
    Case("sphere-register", *VERTICES, unregistered, register, "sphere_register"),
    Case("curvature", *VERTICES, hemisphere, curvature, "curvature", peers=LIBIGL),
    Case("smooth", *VERTICES, hemisphere, smooth, "smooth", {"fwhm": 10}, (SMOOTHING,)),
    Case("smooth-5mm", *_REAL_ONLY, hemisphere, smooth, "smooth", {"fwhm": 5}, (SMOOTHING,)),
    Case("resample", *VERTICES, hemisphere, resample, "resample", peers=(RESAMPLING,)),
    Case("parcellate", *VERTICES, with_network, parcellate, "parcellate"),
]
