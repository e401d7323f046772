"""A simulated FreeSurfer cohort: fsaverage5, varied by person, with a planted thinning."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from nibabel.freesurfer import io as freesurfer

from morphosphere.core.arrays import Floats, Integers, unit
from morphosphere.core.harmonics import Spharm
from morphosphere.core.labels import Labels, Region
from morphosphere.core.locate import SphereLocator
from morphosphere.io.files import replacing
from morphosphere.io.freesurfer import write_annotation
from morphosphere.io.fsaverage import fsaverage_map, fsaverage_sphere, fsaverage_surface
from morphosphere.pipelines.simulation.people import (
    Person,
    made_up_person,
    start_dataset,
    write_participants,
)
from morphosphere.surface.masks import cortex_from_thickness
from morphosphere.surface.spharm.scattered import evaluate_spharm

ATLAS = "lobes"
THINNING_MM = 0.8
THINNING_CENTRE_MM = (-44.0, 22.0, 24.0)
THINNING_PER_YEAR = 0.004
_RADIUS_RAD = 0.25
_THINNEST_MM = 0.5
_LOBES = {
    0: Region("unknown", (0.1, 0.02, 0.1, 0.0)),
    1: Region("frontal", (0.9, 0.6, 0.0, 1.0)),
    2: Region("parietal", (0.35, 0.7, 0.9, 1.0)),
    3: Region("temporal", (0.0, 0.6, 0.5, 1.0)),
    4: Region("occipital", (0.8, 0.45, 0.65, 1.0)),
}


class Cortex(NamedTuple):
    """One hemisphere. ``outward`` leads from white to pial, for each mm of thickness."""

    sphere: Floats
    white: Floats
    outward: Floats
    thickness: Floats
    sulc: Floats
    lobes: Labels

    def thickened(self, change: Floats) -> "Cortex":
        """With this change of thickness at each vertex, in mm."""
        thickness = np.maximum(self.thickness + change, _THINNEST_MM) * (self.lobes.keys > 0)
        return self._replace(thickness=thickness)

    def write(self, folder: Path, hemi: str) -> None:
        """As a FreeSurfer subject's files."""
        prefix, faces = f"{hemi.lower()}h", fsaverage_sphere().faces
        pial = self.white + self.outward * self.thickness[:, None]
        surfaces = {"white": self.white, "pial": pial, "sphere.reg": 100 * self.sphere}
        for name, points in surfaces.items():
            with replacing(folder / "surf" / f"{prefix}.{name}") as path:
                freesurfer.write_geometry(path, points, faces, create_stamp="simulated")
        for name, values in {"thickness": self.thickness, "sulc": self.sulc}.items():
            with replacing(folder / "surf" / f"{prefix}.{name}") as path:
                freesurfer.write_morph_data(path, values)
        with replacing(folder / "label" / f"{prefix}.{ATLAS}.annot") as path:
            write_annotation(path, self.lobes)


def simulate_cohort(bids_dir: Path, people: int = 12, seed: int = 0) -> list[Person]:
    """Every second person is a patient, with a thin patch in the left frontal lobe."""
    start_dataset(bids_dir)
    generator, cohort = np.random.default_rng(seed), []
    for index in range(people):
        cohort.append(person := made_up_person(index, generator))
        size = generator.normal(1, 0.04)
        for hemi in "LR":
            cortex = made_up_cortex(hemi, size, person.age, generator)
            if person.is_patient and hemi == "L":
                cortex = cortex.thickened(-THINNING_MM * planted_effect(cortex.sphere))
            cortex.write(subjects_dir(bids_dir) / person.participant_id, hemi)
    write_participants(bids_dir, cohort)
    return cohort


def subjects_dir(bids_dir: Path) -> Path:
    """Where the simulated FreeSurfer folders go."""
    return bids_dir / "derivatives" / "freesurfer"


def planted_effect(directions: Floats) -> Floats:
    """The share of the thinning that patients get, in directions on the left sphere."""
    distances = angles_from(THINNING_CENTRE_MM, "L", directions) / _RADIUS_RAD
    return np.asarray(np.maximum(1 - distances**4, 0))


def angles_from(place: tuple[float, float, float], hemi: str, directions: Floats) -> Floats:
    """On the sphere, from the vertex of fsaverage's white surface that is nearest to a place."""
    white = fsaverage_surface("white", hemi).vertices
    centre = fsaverage_sphere().vertices[np.linalg.norm(white - place, axis=1).argmin()]
    return np.asarray(np.arccos(np.clip(directions @ centre, -1, 1)))


def smooth_noise(degree: int, channels: int, generator: np.random.Generator) -> Floats:
    """A random field (vertices, channels) with unit deviation."""
    series = Spharm(generator.normal(size=((degree + 1) ** 2, channels)), 2 / degree**2)
    values = evaluate_spharm(series, fsaverage_sphere().vertices)
    return np.asarray(values / values.std())


def made_up_cortex(hemi: str, size: float, age: int, generator: np.random.Generator) -> Cortex:
    """A hemisphere of this size and age, with variation of its own."""
    grid = fsaverage_sphere()
    # Each person's vertices fall on other places of the template, as real ones do.
    sphere = unit(grid.vertices + 0.015 * smooth_noise(5, 3, generator))
    sample = SphereLocator(grid).interpolation(sphere)
    white, pial = (sample @ fsaverage_surface(name, hemi).vertices for name in ("white", "pial"))
    typical = sample @ fsaverage_map("thickness", hemi)
    change = 0.1 * smooth_noise(20, 1, generator)[:, 0] + 0.03 * generator.normal()
    return Cortex(
        sphere,
        white=size * white + smooth_noise(6, 3, generator),
        outward=(pial - white) / np.maximum(typical, _THINNEST_MM)[:, None],
        thickness=typical,
        sulc=sample @ fsaverage_map("sulc", hemi),
        lobes=Labels(_rough_lobes(white) * cortex_from_thickness(grid, typical), _LOBES),
    ).thickened(change - THINNING_PER_YEAR * (age - 45))


def _rough_lobes(white: Floats) -> Integers:
    """Three planes through fsaverage: enough to name a cluster, and no anatomical atlas."""
    _, y, z = white.T
    sides = [y < -72 + 0.2 * np.minimum(z, 0), (z < -4 - 0.45 * y) & (y < 20), y > -0.45 * z]
    return np.select(sides, [4, 3, 1], 2)
