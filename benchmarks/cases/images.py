"""Label meshing, registration and segmentation. Voxels of 0.464 mm are a tenth of 1 mm³."""

import numpy as np

from harness.case import Case, Peer
from morphosphere import core, io, manifolds, registration, segmentation
from morphosphere import surface as surface_methods
from peers import images as peers
from timing import DATA, SUBJECTS

MILLIMETRES = ("{} mm voxels", (2, 1, 0.464))
THALAMUS = 10
STRETCH = np.array([[1.06, 0.03, 0, 0], [0, 0.95, 0, 0], [0, -0.02, 1.03, 0], [0, 0, 0, 1]])


def resampled(name, mm, motion=None, *, labels=None):
    """One of the real brain's images, or a mask of some labels, in a box around the brain."""
    from scipy import ndimage

    image = io.read_image(SUBJECTS / f"sub-ecog/mri/{name}.mgz")
    places, steps = np.argwhere(image.values), np.diag([mm, mm, mm, 1.0])
    steps[:3, 3] = places.min(axis=0) - 12
    shape, affine = ((np.ptp(places, axis=0) + 24) / mm).astype(int), image.affine @ steps
    values = image.values if labels is None else np.float32(image.values == labels)
    source = np.linalg.solve(image.affine if motion is None else motion @ image.affine, affine)
    values = ndimage.gaussian_filter(values, 0.3 * mm) if mm > 1 else values
    return core.Volume(
        ndimage.affine_transform(values, source, output_shape=shape, order=1), affine
    )


def thalamus(folder, mm):
    share = resampled("aseg", mm, labels=THALAMUS)
    mask = core.Volume(share.values > 0.5, share.affine)
    return {"image": io.write_image(folder / "mask.nii.gz", mask), "labels": ["1"]}


def tracings(folder, mm):
    """The thalamus on slices 4 mm apart."""
    mask = io.read_image(thalamus(folder, mm)["image"])
    mask.values[..., np.arange(mask.grid[2]) % round(4 / mm) > 0] = 0
    return {"boundary": io.write_image(folder / "drawn.nii.gz", mask), "labels": ["1"]}


def moved_pair(folder, mm, model):
    """The brain and a moved copy, each with its own noise. ``truth`` is the matrix between them."""
    truth = manifolds.RigidMotions(3).unchart(np.eye(4), np.array([0.12, -0.1, 0.15, 5, -4, 6]))
    truth, rng = truth if model == "rigid" else truth @ STRETCH, np.random.default_rng(0)
    arguments = {"model": model, "truth": truth.tolist()}
    for name, motion in (("fixed", None), ("moving", truth)):
        image = resampled("brain", mm, motion)
        noise = 4 * rng.standard_normal(image.grid, np.float32)
        noisy = core.Volume((image.values + (image.values > 0) * noise).clip(0), image.affine)
        arguments[name] = io.write_image(folder / f"{name}.nii", noisy)
    return arguments


def rigid_pair(folder, mm):
    return moved_pair(folder, mm, "rigid")


def affine_pair(folder, mm):
    return moved_pair(folder, mm, "affine")


def hippocampus_model(folder):
    """Of the usual size, but trained too briefly to be accurate. All cases share it."""
    from segmentation_accuracy import cases, train

    train(model := folder.parents[1] / "hippocampus_model", cases()[:81], "--samples=50000")
    return model


def brain_to_segment(folder, mm):
    image = io.write_image(folder / "brain.nii.gz", resampled("brain", mm))
    return {"image": image, "model": hippocampus_model(folder)}


def head_to_segment(folder, mm):
    return {"image": io.write_image(folder / "brain.nii.gz", resampled("brain", mm))}


def crops(folder, count):
    from segmentation_accuracy import cases

    images = [image for image, _, _ in cases()[-count:]]
    return {"image": images[-1], "images": images, "model": hippocampus_model(folder)}


def label_mesh(clock, image, **_):
    volume = io.read_image(image)
    mask = volume.values > 0
    clock(lambda: surface_methods.mask_surface(mask, volume.affine))


def tps_mesh(clock, boundary, labels):
    from pathlib import Path

    from morphosphere.studies.segmentation.label_images import boundary_points
    from morphosphere.surface.meshing.thin_plate import spline_surface

    points, normals = boundary_points(Path(boundary), labels, None)
    clock(lambda: spline_surface(points, normals))


def people_pair(folder, mm):
    """Two people's brains. ``warp_accuracy.py`` times ANTs on such pairs."""
    fixed, moving = (DATA / f"miccai2012-t1w/{name}_T1w.nii.gz" for name in (1000, 1002))
    return {"fixed": fixed, "moving": moving, "model": "diffeomorphic", "spacing": mm}


def register_warp(clock, fixed, moving, spacing, **_):
    images = io.read_image(fixed), io.read_image(moving)
    matrix = registration.register_images(*images, model="affine").matrix
    clock(lambda: registration.register_diffeomorphic(*images, matrix, spacing=spacing))


def register(clock, fixed, moving, model, metric="mi", **_):
    images = io.read_image(fixed), io.read_image(moving)
    return clock(lambda: registration.register_images(*images, model=model, metric=metric)).matrix


def two_runs(folder, mm):
    pair = rigid_pair(folder, mm)
    return {"images": [pair["fixed"], pair["moving"]]}


def average_runs(clock, images):
    runs = [io.read_image(image) for image in images]
    clock(lambda: registration.average_runs(runs))


def load_model(folder):
    from morphosphere.interfaces import segmentation_models

    return segmentation_models.load_model(folder)


def segment(clock, image, model, **_):
    scan, trained = io.read_image(image), load_model(model)
    clock(lambda: segmentation.segment_image(scan, trained))


def segment_head(clock, image):
    from morphosphere.studies import segment_head

    scan = io.read_image(image)
    clock(lambda: segment_head(scan).labels)


def template_and_scans(model, images):
    from morphosphere.segmentation.rasters import scan_of

    return load_model(model).terms.template, [scan_of(io.read_image(path)) for path in images]


def poses(clock, model, images, **_):
    template, scans = template_and_scans(model, images)
    return clock(lambda: [template.finder.find(scan).pose for scan in scans])


def itk_poses(clock, model, images, **_):
    template, scans = template_and_scans(model, images)
    return clock(lambda: [peers.itk_pose(template, scan) for scan in scans])


def energy_of(model, image):
    """Over six slices of a crop, and its weights."""
    from morphosphere.segmentation.views import view_of

    template, (scan,) = template_and_scans(model, [image])
    terms, view = load_model(model).terms, view_of(scan, template, template.finder.find(scan).pose)
    band = terms.band(view)
    band[:, :20] = band[:, 26:] = False
    return terms.energy(view, band), segmentation.Weights(0.1, 16.0, 0.2)


def minimum(clock, model, image, **_):
    energy, weights = energy_of(model, image)
    return clock(lambda: energy.minimise(weights)).coordinates.ravel()


def cvxpy_minimum(clock, model, image, **_):
    return peers.cvxpy_minimum(clock, *energy_of(model, image))


ITK = Peer("SimpleITK", peers.itk_registration, up_to="usual")
REGISTERING = (ITK, Peer("MRtrix", peers.MRTRIX_REGISTRATION, up_to="small"))
POSING = (Peer("SimpleITK, with no search", itk_poses),)
SOLVING = (Peer("cvxpy", cvxpy_minimum),)
_NOT_LARGE, _CROP = (MILLIMETRES[0], (2, 1, None)), (None, 1, None)
CASES = [
    Case("label-mesh", *MILLIMETRES, thalamus, label_mesh, "label_mesh"),
    Case("tps-mesh", *MILLIMETRES, tracings, tps_mesh, "tps_mesh"),
    Case("image-register", *MILLIMETRES, rigid_pair, register, "image_register", peers=REGISTERING),
    Case("image-register-affine", *_NOT_LARGE, affine_pair, register, peers=REGISTERING),
    Case(
        "image-register-warp",
        "{} mm lattice",
        (4, 2, 1),
        people_pair,
        register_warp,
        "image_register",
    ),
    Case("average-runs", *_NOT_LARGE, two_runs, average_runs, "average_runs"),
    Case("segment", *MILLIMETRES, brain_to_segment, segment, "segment"),
    Case("segment-head", *MILLIMETRES, head_to_segment, segment_head, "segment"),
    Case("segment-crop", "a crop", _CROP, crops, segment, "segment"),
    Case("segment-pose", "{} crops", (None, 20, None), crops, poses, peers=POSING, one_thread=True),
    Case("segment-energy", "6 slices", _CROP, crops, minimum, peers=SOLVING, one_thread=True),
]
