"""A simulated FreeSurfer cohort: fsaverage5, varied by person, with a planted effect."""

from pathlib import Path

import numpy as np
from nibabel.freesurfer import io as freesurfer

from morphosphere.core.arrays import Floats, unit
from morphosphere.core.errors import InputError
from morphosphere.core.harmonics import Spharm
from morphosphere.core.locate import SphereLocator
from morphosphere.io.files import read_json, replacing, write_json
from morphosphere.io.fsaverage import fsaverage_map, fsaverage_sphere, fsaverage_surface
from morphosphere.io.tables import write_table
from morphosphere.pipelines.derivatives import BIDS_VERSION
from morphosphere.surface.masks import cortex_from_thickness
from morphosphere.surface.spharm.scattered import evaluate_spharm

NAME = "Simulated cohort: no real people"
THINNING_MM = 0.8
_CENTRE_MM = (-44.0, 22.0, 24.0)
_RADIUS_RAD = 0.25
_THINNING_PER_YEAR = 0.004


def planted_effect(directions: Floats) -> Floats:
    """The share of the thinning that patients get, in directions on the left sphere."""
    white = fsaverage_surface("white", "L").vertices
    centre = fsaverage_sphere().vertices[np.linalg.norm(white - _CENTRE_MM, axis=1).argmin()]
    distances = np.arccos(np.clip(directions @ centre, -1, 1)) / _RADIUS_RAD
    return np.asarray(np.maximum(1 - distances**4, 0))


def simulate_cohort(bids_dir: Path, people: int = 12, seed: int = 0) -> None:
    """Every second person is a patient, with a thin patch in the left frontal lobe."""
    description = bids_dir / "dataset_description.json"
    if any(bids_dir.glob("*")) and not (
        description.exists() and read_json(description).get("Name") == NAME
    ):
        raise InputError(f"{bids_dir} holds other data. Choose a new folder for the demo.")
    write_json(description, {"Name": NAME, "BIDSVersion": BIDS_VERSION, "DatasetType": "raw"})
    generator, rows = np.random.default_rng(seed), []
    for index in range(people):
        person, is_patient = f"sub-{index + 1:02}", index % 2 == 1
        age, size = int(generator.integers(20, 71)), generator.normal(1, 0.04)
        rows.append([person, "patient" if is_patient else "control", age, "FM"[index // 2 % 2]])
        for hemi in "LR":
            prefix = bids_dir / "derivatives" / "freesurfer" / person / "surf" / f"{hemi.lower()}h"
            _write_hemisphere(prefix, hemi, size, age, is_patient and hemi == "L", generator)
    write_table(bids_dir / "participants.tsv", ["participant_id", "group", "age", "sex"], rows)


def _write_hemisphere(
    prefix: Path, hemi: str, size: float, age: int, affected: bool, generator: np.random.Generator
) -> None:
    grid = fsaverage_sphere()

    def field(degree: int, channels: int) -> Floats:
        """A smooth random field with unit deviation."""
        series = Spharm(generator.normal(size=((degree + 1) ** 2, channels)), 2 / degree**2)
        values = evaluate_spharm(series, grid.vertices)
        return np.asarray(values / values.std())

    # Each person's vertices fall on other places of the template, as real ones do.
    sphere = unit(grid.vertices + 0.015 * field(5, 3))
    sample = SphereLocator(grid).interpolation(sphere)
    white, pial = (sample @ fsaverage_surface(name, hemi).vertices for name in ("white", "pial"))
    typical = sample @ fsaverage_map("thickness", hemi)
    change = 0.1 * field(20, 1)[:, 0] + 0.03 * generator.normal() - _THINNING_PER_YEAR * (age - 45)
    change -= affected * THINNING_MM * planted_effect(sphere)
    thickness = np.maximum(typical + change, 0.5) * cortex_from_thickness(grid, typical)
    outward = (pial - white) * (thickness / np.maximum(typical, 0.5))[:, None]
    white = size * white + field(6, 3)
    for name, points in {
        "white": white,
        "pial": white + outward,
        "sphere.reg": 100 * sphere,
    }.items():
        with replacing(Path(f"{prefix}.{name}")) as path:
            freesurfer.write_geometry(path, points, grid.faces, create_stamp="simulated")
    for name, values in {
        "thickness": thickness,
        "sulc": sample @ fsaverage_map("sulc", hemi),
    }.items():
        with replacing(Path(f"{prefix}.{name}")) as path:
            freesurfer.write_morph_data(path, values)
