"""Diffusion scans of a phantom head, as QSIPrep lays them out, with a planted crossing angle."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from nibabel.affines import from_matvec
from scipy.spatial.transform import Rotation
from scipy.special import expit

from morphosphere.core.arrays import Floats, unit
from morphosphere.core.volume import Volume
from morphosphere.diffusion.simulation import fibre_signal, spread_directions, with_rician_noise
from morphosphere.io.files import replacing
from morphosphere.io.images import write_image
from morphosphere.io.itk import write_affine
from morphosphere.pipelines.simulation.beans import voxel_centres
from morphosphere.pipelines.simulation.people import (
    Person,
    made_up_person,
    start_dataset,
    write_participants,
)

PATCH, PATCH_RADIUS_MM = np.array([13.0, 8.0, 3.0]), 9
ANGLES = {"control": 90.0, "patient": 65.0}
_GRID, _HEAD_RADII = (28, 32, 24), (31, 37, 25)
_AFFINE = np.array([[-3.0, 0, 0, 40.5], [0, 3, 0, -46.5], [0, 0, 3, -34.5], [0, 0, 0, 1]])


def simulate_diffusion(bids_dir: Path, people: int = 16, seed: int = 0) -> None:
    """Patients' fibres cross at a narrower angle in one patch on the right."""
    start_dataset(bids_dir, "Simulated diffusion scans: no real people")
    generator = np.random.default_rng(seed)
    cohort = [made_up_person(index, generator) for index in range(people)]
    add_diffusion_scans(bids_dir, cohort, generator)
    write_participants(bids_dir, cohort)


def add_diffusion_scans(
    bids_dir: Path, cohort: Sequence[Person], generator: np.random.Generator
) -> None:
    """Write a scan for each person, with the planted patch in the patients'."""
    for person in cohort:
        turn, angle = generator.normal(0, 2, 3), generator.normal(ANGLES[person.group], 1.5)
        folder = bids_dir / "derivatives" / "qsiprep" / person.participant_id
        write_qsiprep_subject(folder, generator, turn, angle)


def write_qsiprep_subject(
    folder: Path, generator: np.random.Generator, turn: Floats, angle: float
) -> None:
    """A scan with both gradient tables, its mask, and the transform that undoes its turn."""
    signal, b, vectors, affine = head_scan(generator, turn, angle)
    stem = folder / "dwi" / f"{folder.name}_space-ACPC_desc-preproc_dwi"
    write_scan(stem, signal, b, vectors, affine)
    np.savetxt(f"{stem}.b", np.c_[vectors, b], "%.9g")
    rotation = Rotation.from_rotvec(turn, degrees=True).as_matrix()
    brain = np.linalg.norm(voxel_centres(_GRID, affine) @ rotation / _HEAD_RADII, axis=-1) < 1
    with replacing(stem.with_name(f"{folder.name}_space-ACPC_desc-brain_mask.nii.gz")) as path:
        write_image(path, Volume(brain, affine))
    name = f"{folder.name}_from-ACPC_to-MNI152NLin2009cAsym_mode-image_xfm.h5"
    with replacing(folder / "anat" / name) as path:
        write_affine(path, from_matvec(rotation))


def write_scan(
    stem: Path, signal: Floats, b: Floats, vectors: Floats, affine: Floats
) -> dict[str, Path]:
    """Write STEM.nii.gz, .bval and .bvec from world vectors, by the rule of BIDS."""
    endings = {"dwi": ".nii.gz", "bval": ".bval", "bvec": ".bvec"}
    files = {key: stem.with_name(stem.name + ending) for key, ending in endings.items()}
    axes = unit(affine[:3, :3].T).T
    stored = np.linalg.solve(axes, vectors.T)
    stored[0] *= -1 if np.linalg.det(axes) > 0 else 1
    with replacing(files["dwi"]) as path:
        nibabel.save(nibabel.Nifti1Image(signal, affine), path)
    np.savetxt(files["bval"], [b], "%g")
    np.savetxt(files["bvec"], stored, "%.9f")
    return files


def head_scan(
    generator: np.random.Generator, turn: Any = (0, 0, 0), angle: float = 90.0, snr: float = 40.0
) -> tuple[Floats, Floats, Floats, Floats]:
    """A lopsided head of 3 mm voxels, turned by a rotation vector in degrees.

    It has curved single fibres, fluid, and a crossing that is at ``angle`` about PATCH, and
    square elsewhere. Returns the arguments of ``write_scan``.
    """
    rotation = Rotation.from_rotvec(turn, degrees=True).as_matrix()
    points = (voxel_centres(_GRID, _AFFINE) - generator.uniform(-1.5, 1.5, 3)) @ rotation
    x, y, z = np.moveaxis(points, -1, 0)

    def ball(centre: Any, radii: Any) -> Floats:
        distance = np.linalg.norm((points - centre) / radii, axis=-1)
        return np.asarray(expit((1 - distance) * np.min(radii))[..., None])

    bend, vectors = 0.02 * y + 0.015 * z, np.vstack([np.zeros((2, 3)), spread_directions(48)])
    between = bend + np.radians(90 + (angle - 90) * ball(PATCH, PATCH_RADIUS_MM)[..., 0])
    fibres = [np.stack([np.cos(a), np.sin(a), 0.01 * x], -1) for a in (bend, between)]
    b = np.r_[0, 0, np.full(48, 2000.0)]
    first, second = (fibre_signal((f @ rotation.T)[..., None, :], b, vectors) for f in fibres)
    signal = first + 0.5 * ball([12, 5, 0], [18, 22, 16]) * (second - first)
    for centre, radii in (([-10, 14, 4], [6, 10, 6]), ([-4, -19, -8], [11, 6, 6])):
        signal += ball(centre, radii) * (np.exp(-0.9e-3 * b) - signal)
    signal *= ball([0, 0, 0], _HEAD_RADII)
    return 1000 * with_rician_noise(signal, snr, generator).astype(np.float32), b, vectors, _AFFINE
