"""Is anatomy reported as microstructure? Cohorts made of one real head, with no tissue changed.

    python benchmarks/ventricles.py [SEED ...] [--planted] [--quick] [--ways exact ours affine]

Each of 20 people is a smooth warp of the head, with noise of their own, and every second one has
ventricles of twice the volume. They swell with a ball around them for even seeds, and from their
own walls for odd seeds. With --planted, those people also lose a tenth of their FA in one tract.
With --quick, which saves a third of the time, our warps start from the true affine matrices and are
not written. Seeds from 30 to 100 were used to choose the registration's settings.

A few seeds show what can happen, but are too few to give a rate.
"""

import argparse
import tempfile
from contextlib import contextmanager, nullcontext
from pathlib import Path
from unittest.mock import patch

import numpy as np
from nibabel.affines import from_matvec
from scipy import fft, ndimage
from scipy.spatial.transform import Rotation

from morphosphere.core import Volume
from morphosphere.diffusion import fit_tensor
from morphosphere.interfaces.nodes.glm import glm
from morphosphere.interfaces.nodes.odf_align import odf_align
from morphosphere.io import read_image, write_affine, write_image
from morphosphere.io.itk import read_affine, write_displacements
from morphosphere.registration.cohort import centred
from morphosphere.registration.warping.lattice import pulled, sampled, still
from morphosphere.registration.warping.warp import Warp, closed_warp
from morphosphere.studies.diffusion import alignment, members
from morphosphere.studies.diffusion.acquisitions import Acquisition
from morphosphere.studies.diffusion.signal import read_signal
from timing import DATA, heading, row

PEOPLE, PERMUTATIONS = 20, 200
WAYS = {"exact": 4, "ours": 2, "affine": 2}  # The columns of each one's table.
SHAPES = ("ball", "walls")
# Each person's own shape: its RMS along each axis, and its smoothness, in voxels of 3 mm.
BENT, SMOOTH = 0.6, 5
TRACT_RADIUS_MM = 10


class Head:
    def __init__(self, snr):
        files = [DATA / f"dwi/axial.{ending}" for ending in ("nii.gz", "bval", "bvec")]
        real = read_signal(Acquisition.read(*files, None, 100.0), None)
        scan, self.b = read_image(files[0], channels=True), np.loadtxt(files[1])
        self.vectors, self.affine, self.grid = np.loadtxt(files[2]).T, scan.affine, scan.grid
        fa, md = (real.mask.filled(v).values for v in (real.tensors.fa, real.tensors.md))
        self.brain, self.noise = fa > 0, np.median(scan.values[fa > 0.4, 0]) / snr
        # Cubic values on a finer grid, so that linear interpolation adds little blur of its own.
        self.signal = scan.values
        for size in self.grid:
            finer = ndimage.zoom(np.eye(size, dtype=np.float32), (1, (3 * size - 2) / size))
            self.signal = np.tensordot(self.signal, finer, (0, 0))
        depth = ndimage.distance_transform_edt(ndimage.binary_fill_holes(self.brain))
        central = np.linalg.norm(
            np.indices(self.grid).T - np.argwhere(depth > 9).mean(0), axis=-1
        ).T
        self.ventricles = (md > 1.3e-3) & (depth > 6) & (central < 13)
        self.swellings = [self.doubling(shape) for shape in SHAPES]
        # The strongest white matter three voxels or more from the ventricles, but near them.
        away = ndimage.distance_transform_edt(~self.ventricles)
        strength = ndimage.uniform_filter(fa, 5) * (away > 3) * (away < 6)
        centre = np.unravel_index(strength.argmax(), self.grid)
        radii = 3 * np.linalg.norm(np.indices(self.grid).T - centre, axis=-1).T
        self.tract = (radii < TRACT_RADIUS_MM) & (fa > 0.3)
        self.tract_centre = scan.points_at(np.array(centre))

    def doubling(self, shape):
        """The flow that doubles the ventricles: with a ball around them, or from their walls."""
        if shape == "ball":
            centre = np.argwhere(self.ventricles).mean(axis=0)
            away = np.moveaxis(np.indices(self.grid), 0, -1) - centre
            velocity = np.moveaxis(away, -1, 0) * np.exp(-np.square(away).sum(axis=-1) / (2 * 8**2))
        else:
            waves = np.array(np.meshgrid(*map(fft.fftfreq, self.grid), indexing="ij"))
            source = fft.fftn(ndimage.gaussian_filter(self.ventricles.astype(float), 1))
            potential = source / np.maximum(np.square(waves).sum(axis=0), 1e-9)
            velocity = fft.ifftn(-1j * waves * potential, axes=(1, 2, 3)).real
        small = np.ascontiguousarray(0.02 * velocity / np.abs(velocity).max(), np.float32)
        steps = still(self.grid)
        while (
            Warp(np.eye(4), self.affine, steps)
            .jacobian(self.grid, self.affine)
            .values[self.ventricles]
            .mean()
            < 2
        ):
            steps = steps + pulled(small, np.eye(4), steps)
        return steps

    def person(self, rng, steps, fall):
        """An FA map, and the exact warp from the head to it."""
        bend = rng.standard_normal((3, *self.grid), np.float32)
        bend = fft.irfftn(
            ndimage.fourier_gaussian(fft.rfftn(bend), (0, *[SMOOTH] * 3), self.grid[2])
        )
        bend = np.float32(bend * BENT / bend.std())
        linear = Rotation.from_rotvec(rng.normal(0, 2, 3), degrees=True).as_matrix()
        matrix = from_matvec(linear * rng.normal(1, 0.02, 3), rng.normal(0, 1.5, 3))
        exact = closed_warp(matrix, self.affine, steps + pulled(bend, np.eye(4), steps))
        back, whole = exact.inverse(), Volume(np.ones(self.grid, bool), self.affine)
        brain, tract = (
            back.resample(whole.with_values(mask), self.grid, self.affine)
            for mask in (self.brain, self.tract)
        )
        brain = brain.with_values(brain.values > 0.5)
        targets = brain.places()
        origins = back(targets)
        # An inverse on a lattice is off by a little, and alike in all who share a swelling.
        for _ in range(3):
            origins += back(targets) - back(exact(origins))
        signal = sampled(self.signal, 3 * whole.indices_of(origins))
        signal = np.hypot(
            *rng.normal(0, self.noise, (2, *signal.shape)) + np.array([signal, 0 * signal])
        )
        weighted = self.b > 100
        fit = fit_tensor(
            signal[:, weighted] / signal[:, :1], self.b[weighted], self.vectors[weighted]
        )
        return brain.filled(fit.fa * (1 - fall * tract.within(brain))), exact


def write_cohort(head, folder, seed, fall):
    """Tables with the exact warps, and with none."""
    rng, rows = np.random.default_rng(seed), [["path", "group", "transform", "affine"]]
    for person in range(PEOPLE):
        fa, exact = head.person(rng, head.swellings[seed % 2] * (person % 2), fall * (person % 2))
        image = write_image(folder / f"sub-{person:02}_fa.nii", fa)
        warp = write_displacements(folder / f"{person}_warp.nii", exact.displacements())
        matrix = write_affine(folder / f"{person}.txt", exact.matrix)
        rows.append([image.name, "ab"[person % 2], warp.name, matrix.name])
    for name, columns in WAYS.items():
        (folder / f"{name}.tsv").write_text("\n".join("\t".join(r[:columns]) for r in rows))


@contextmanager
def shortcuts(folder):
    matrices = centred([read_affine(folder / f"{person}.txt") for person in range(PEOPLE)])
    with (
        patch.object(alignment, "register_those_that_fit", return_value=matrices),
        patch.object(members, "write_transforms", return_value={}),
    ):
        yield


def corrected_voxels(table):
    """The places that are significant, by max and by TFCE; and the effect as a share of FA."""
    (out_dir := table.with_suffix("")).mkdir(exist_ok=True)
    fields = odf_align(table, kind="scalar", out_dir=out_dir, affine_only=table.stem == "affine")
    model = {"formula": "group", "contrast": "group", "permutations": PERMUTATIONS}
    test = glm(fields.scores, mask=fields.mask, correction="tfce", out_dir=out_dir, **model)
    images = map(read_image, (test.p_fwe, test.p_corrected))
    effect, mean = read_image(test.effect), read_image(fields.mean)
    share = mean.with_values(effect.values / np.where(mean.values > 0, mean.values, np.inf))
    return [p.with_values(p.values <= 0.05).places() for p in images], share


def cells_of(head, table, planted):
    """If planted: those in the tract / elsewhere, and the mean fall of FA there."""
    found, share = corrected_voxels(table)
    if not planted:
        return [len(places) for places in found]
    tested = share.support()
    *gaps, away = (
        np.linalg.norm(places - head.tract_centre, axis=1) / TRACT_RADIUS_MM
        for places in (*found, tested.places())
    )
    fall = -100 * share.within(tested)[away < 1].mean()
    return [*(f"{(own < 1.5).sum()} / {(own >= 1.5).sum()}" for own in gaps), f"{fall:.1f}%"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("seeds", type=int, nargs="*", default=range(20))
    parser.add_argument("--planted", action="store_true")
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--snr", type=float, default=50)
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=["exact", "ours"])
    asked = parser.parse_args()
    head = Head(asked.snr)
    tests = ["max", "TFCE"] + ["fall"] * asked.planted
    columns = [f"{way}, {test}" for way in asked.ways for test in tests]
    heading("Corrected voxels" + ", in the tract / elsewhere" * asked.planted, "Seed", *columns)
    for seed in asked.seeds:
        with tempfile.TemporaryDirectory() as scratch:
            write_cohort(head, Path(scratch), seed, 0.1 * asked.planted)
            tables = (Path(scratch, f"{way}.tsv") for way in asked.ways)
            with shortcuts(Path(scratch)) if asked.quick else nullcontext():
                row(seed, *(cell for t in tables for cell in cells_of(head, t, asked.planted)))
