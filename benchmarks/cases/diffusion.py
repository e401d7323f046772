"""ODFs and tensors of two real slices, repeated. The usual size is a brain in voxels of 3 mm."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from harness.case import Case, Peer
from morphosphere import core, io
from morphosphere import diffusion as methods
from peers import diffusion as peers
from timing import DATA

SLICES, DEGREE = 8_865, 8
VOXELS = ("{:,} voxels", (SLICES, 5 * SLICES, 50 * SLICES))
HEADS = ("{} heads of 25,000 voxels", (3, 5, 50))
REAL = {name: DATA / f"dwi/hardi.{name}" for name in ("bval", "bvec")}
REAL |= {"dwi": DATA / "dwi/hardi.nii.gz", "mask": DATA / "dwi/hardi_mask.nii.gz"}


def tiled(folder, voxels, highest_b):
    import nibabel

    kept = np.loadtxt(REAL["bval"]) <= highest_b
    files = {name: folder / path.name for name, path in REAL.items()}
    for name in ("bval", "bvec"):
        np.savetxt(files[name], np.loadtxt(REAL[name], ndmin=2)[:, kept], "%.9g")
    for name, volumes in (("dwi", kept), ("mask", slice(None))):
        image = nibabel.load(REAL[name])
        copies = [np.asarray(image.dataobj)[..., volumes]] * (voxels // SLICES)
        nibabel.Nifti1Image(np.concatenate(copies, axis=2), image.affine).to_filename(files[name])
    return files


def two_shells(folder, voxels):
    return tiled(folder, voxels, 2000)


def with_response(folder, voxels):
    from morphosphere.interfaces.nodes.odf import odf

    response = odf(**REAL, model="csd", out_dir=folder).response
    return two_shells(folder, voxels) | {"response": response, "model": "csd"}


def with_tissues(folder, voxels):
    from morphosphere.interfaces.nodes.odf import odf

    fit = odf(**REAL, model="msmt", out_dir=folder)
    responses = {name: getattr(fit, name) for name in ("response", "gm_response", "csf_response")}
    return two_shells(folder, voxels) | responses | {"model": "msmt"}


def listed_scan(folder, voxels):
    from morphosphere.io.tables import write_table

    files = two_shells(folder, voxels)
    row = [files[name].name for name in ("dwi", "bval", "bvec", "mask")]
    return files | {"table": write_table(folder / "t.tsv", ("path", "bval", "bvec", "mask"), [row])}


def one_shell(folder, voxels):
    return tiled(folder, voxels, 1000)


def constrained(folder, degree):
    """The few percent of the real voxels whose least-squares ODF dips below zero."""
    signal, _, vectors = attenuation(2000, **REAL)
    hard = methods.fit_odf(signal, methods.csa_model(vectors, degree)).constrained
    np.savez(path := folder / "voxels.npz", signal=signal[hard], vectors=vectors)
    return {"voxels": path, "degree": degree}


def odf_cohort(folder, people, mm=4):
    """Heads in various poses. Smooth waves pick among the real ODFs, by their anisotropy."""
    from scipy.spatial.transform import Rotation

    from morphosphere.core.threads import threaded_map
    from morphosphere.interfaces.nodes.odf import odf
    from morphosphere.io.tables import write_table

    real = io.read_image(odf(**REAL, out_dir=folder).odf, channels=True)
    real = real.within(real.support())
    real = real[np.linalg.norm(real[:, 1:6], axis=1).argsort()]
    grid, radii = np.array([176, 200, 160]) // mm, np.array([72, 84, 64]) / mm
    scaled = (np.moveaxis(np.indices(grid), 0, -1) - grid / 2) / radii
    head = core.Volume(np.linalg.norm(scaled, axis=-1) < 1, np.diag([mm, mm, mm, 1.0]))
    waves = np.sin(head.places() @ np.random.default_rng(0).normal(0, 0.1, (3, 12))).mean(axis=1)
    ranks = waves.argsort().argsort() / len(waves)

    def write_person(person):
        rng, affine = np.random.default_rng(person), head.affine.copy()
        affine[:3] = Rotation.from_rotvec(rng.normal(0, 0.1, 3)).as_matrix() @ affine[:3]
        picks = np.clip(ranks + rng.normal(0, 0.1, len(ranks)), 0, 0.98) * len(real)
        image = core.Volume(head.filled(real[picks.astype(int)]).values, affine)
        return io.write_image(folder / f"sub-{person:02}.nii.gz", image).name, "ab"[person % 2]

    rows = threaded_map(write_person, range(people))
    return {"table": write_table(folder / "table.tsv", ("path", "group"), rows)}


def fa_cohort(folder, people):
    """Those heads' anisotropy."""
    table = odf_cohort(folder, people)["table"]
    for path in folder.glob("sub-*.nii.gz"):
        odfs = io.read_image(path, channels=True)
        io.write_image(path, odfs.with_values(np.linalg.norm(odfs.values[..., 1:6], axis=-1)))
    return {"table": table}


def tract_cohort(folder, people):
    """With an atlas of 1 mm that cuts them into slabs."""
    labels, affine = 1 + np.indices((80, 80, 60), np.int16)[0] // 4, np.eye(4)
    affine[:3, 3] = 48, 60, 50
    atlas = io.write_image(folder / "atlas.nii.gz", core.Volume(labels, affine))
    return fa_cohort(folder, people) | {"atlas": atlas}


def turned_head(folder, mm):
    """One of those heads, and a turn of it."""
    from scipy.spatial.transform import Rotation

    odf_cohort(folder, 1, mm)
    matrix, image = np.eye(4), folder / "sub-00.nii.gz"
    matrix[:3, :3] = Rotation.from_rotvec([0.05, -0.04, 0.06]).as_matrix()
    transform = io.write_affine(folder / "xfm.txt", matrix)
    return {"image": image, "template": image, "transform": [transform]}


def attenuation(shell, dwi, bval, bvec, mask):
    """S/S0, b-values and vectors of one shell."""
    b, vectors = np.loadtxt(bval), np.loadtxt(bvec).T
    signal, own = (
        io.read_image(dwi, channels=True).values[io.read_image(mask).values > 0],
        b == shell,
    )
    return signal[:, own] / signal[:, b == 0].mean(axis=1, keepdims=True), b[own], vectors[own]


def csa(clock, **scan):
    signal, _, vectors = attenuation(2000, **scan)
    clock(lambda: methods.fit_odf(signal, methods.csa_model(vectors, DEGREE)))


def csd(clock, response, model, **scan):
    responses = methods.Responses.of_shell(2000, np.loadtxt(response))
    _deconvolve(clock, responses, (2000,), **scan)


def msmt(clock, response, gm_response, csf_response, model, **scan):
    tissues = {"gm": np.loadtxt(gm_response), "csf": np.loadtxt(csf_response)}
    responses = methods.Responses(
        np.array(shells := (0, 1000, 2000)), np.loadtxt(response), tissues
    )
    _deconvolve(clock, responses, shells, **scan)


def _deconvolve(clock, responses, shells, dwi, bval, bvec, mask):
    own = np.isin(b := np.loadtxt(bval), shells)
    signal = io.read_image(dwi, channels=True).values[io.read_image(mask).values > 0][:, own]
    model = (b[own], np.loadtxt(bvec).T[own], responses)
    clock(lambda: methods.fit_fibres(signal, methods.fibre_model(*model)))


def exact_fit(clock, voxels, degree):
    signal, vectors = np.load(voxels).values()
    model = methods.csa_model(vectors, degree)
    return clock(lambda: methods.fit_odf(signal, model)).coefficients


def tensor(clock, **scan):
    arguments = attenuation(1000, **scan)
    clock(lambda: methods.fit_tensor(*arguments).fa)


def responses(clock, dwi, bval, bvec, mask, **_):
    from morphosphere.studies.diffusion.acquisitions import Acquisition, OdfPlan
    from morphosphere.studies.diffusion.responses import own_responses
    from morphosphere.studies.diffusion.signal import read_signal

    scan = Acquisition.read(Path(dwi), Path(bval), Path(bvec), None)
    plan = OdfPlan.settle(scan, "msmt", None)
    signal = read_signal(scan, Path(mask), plan.volumes)
    clock(lambda: own_responses(replace(signal), plan))


def reorient(clock, image, transform, **_):
    odfs = io.read_image(image, channels=True)
    rows = odfs.within(odfs.support())
    jacobians = np.tile(io.read_affine(transform[0])[:3, :3], (len(rows), 1, 1))
    clock(lambda: methods.reorient_odfs(rows, jacobians))


def register_cohort(clock, table):
    """This function reads the images itself."""
    from morphosphere.studies import align_images, read_cohort_images

    members = read_cohort_images(Path(table))
    clock(lambda: align_images(members, "scalar"))


CVXPY = Peer("cvxpy", peers.sums_of_squares)
DECONVOLVING = (
    Peer("MRtrix, non-negative", peers.MRTRIX_CSD, up_to="small", linear=True),
    Peer("MRtrix, with a penalty", peers.MRTRIX_PENALISED_CSD, up_to="usual", linear=True),
)
TISSUES = Peer("MRtrix", peers.MRTRIX_TISSUES, up_to="small", linear=True)
RESPONSES = Peer("MRtrix", peers.MRTRIX_RESPONSES, up_to="usual")
TENSORS = Peer("DIPY", peers.dipy_tensors, up_to="usual"), Peer("MRtrix", peers.MRTRIX_TENSORS)
CASES = [
    Case("odf-csa", *VOXELS, two_shells, csa, "odf"),
    *(
        Case(
            f"odf-constrained-{degree}",
            "degree {}",
            (None, degree, None),
            constrained,
            exact_fit,
            peers=(CVXPY,),
            one_thread=True,
        )
        for degree in (4, 6, 8)
    ),
    Case("odf-csd", *VOXELS, with_response, csd, "odf", peers=DECONVOLVING),
    Case("odf-msmt", *VOXELS, with_tissues, msmt, "odf", peers=(TISSUES,)),
    Case("odf-response", *VOXELS, listed_scan, responses, "odf_response", peers=(RESPONSES,)),
    Case("tensor", *VOXELS, one_shell, tensor, "tensor", peers=TENSORS),
    Case("odf-warp", "{} mm voxels", (4, 2, None), turned_head, reorient, "odf_warp"),
    Case("odf-align", *HEADS, odf_cohort, None, "odf_align"),
    Case(
        "odf-register",
        "{} heads of 25,000 voxels",
        (3, 5, 50),
        fa_cohort,
        register_cohort,
        "odf_register",
    ),
    Case("odf-regions", *HEADS, tract_cohort, None, "odf_regions"),
]
