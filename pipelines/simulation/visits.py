"""A cohort with uneven visits, in FreeSurfer's longitudinal layout, and three planted changes."""

from datetime import date, timedelta
from pathlib import Path

import numpy as np

from morphosphere.io.files import write_text
from morphosphere.io.fsaverage import fsaverage_sphere
from morphosphere.io.tables import write_table
from morphosphere.pipelines.simulation.cortex import (
    THINNING_PER_YEAR,
    Cortex,
    angles_from,
    made_up_cortex,
    planted_effect,
    smooth_noise,
    subjects_dir,
)
from morphosphere.pipelines.simulation.people import (
    Person,
    made_up_person,
    start_dataset,
    write_participants,
)

# What patients gain on controls each year.
THINNING_MM, AREA_LOSS, SINKING_MM = 0.2, 0.006, 0.8
SINKING_CENTRE_MM, _SINKING_DEVIATION_RAD = (58.0, -32.0, 38.0), 0.08
_VISITS = (3, 2, 2, 3, 2, 2, 2, 2, 2, 2, 1, 2)
_YEAR = 365.25


def simulate_visits(bids_dir: Path, people: int = 18, seed: int = 0) -> None:
    """Patients thin in the left frontal lobe, lose area all over, and have a gyrus that sinks."""
    start_dataset(bids_dir, "Simulated visits: no real people")
    generator = np.random.default_rng(seed)
    cohort = [made_up_person(index, generator) for index in range(people)]
    for index, person in enumerate(cohort):
        gaps = generator.integers(300, 1000, _VISITS[index % len(_VISITS)] - 1)
        days = {f"ses-{k + 1}": int(day) for k, day in enumerate(np.cumsum([0, *gaps]))}
        first, name = date(2018, 1, 1) + timedelta(17 * index), person.participant_id
        rows = [(session, f"{first + timedelta(day)}T09:00:00") for session, day in days.items()]
        write_table(bids_dir / name / f"{name}_sessions.tsv", ("session_id", "acq_time"), rows)
        _write_person(subjects_dir(bids_dir), person, days, generator)
    write_participants(bids_dir, cohort)


def _write_person(
    subjects: Path, person: Person, days: dict[str, int], generator: np.random.Generator
) -> None:
    """The base and, for each visit, a noisier cross-sectional folder and a longitudinal one."""
    name, size = person.participant_id, generator.normal(1, 0.04)
    write_text(subjects / name / "base-tps", "".join(f"{name}_{session}\n" for session in days))
    for hemi in "LR":
        base = made_up_cortex(hemi, size, person.age, generator)
        base.write(subjects / name, hemi)
        for session, day in days.items():
            then = _aged(base, hemi, person, day / _YEAR)
            for ending, noise in (("", 2.0), (f".long.{name}", 1.0)):
                folder = subjects / f"{name}_{session}{ending}"
                _measured(then, noise, generator).write(folder, hemi)


def _aged(cortex: Cortex, hemi: str, person: Person, years: float) -> Cortex:
    ill, white = years * person.is_patient, cortex.white
    thinning = THINNING_PER_YEAR * years + np.zeros(len(white))
    if hemi == "L":
        thinning += THINNING_MM * ill * planted_effect(cortex.sphere)
    else:
        angles = angles_from(SINKING_CENTRE_MM, hemi, cortex.sphere) / _SINKING_DEVIATION_RAD
        normal = fsaverage_sphere().with_vertices(white).vertex_normals[angles.argmin()]
        white = white - SINKING_MM * ill * np.exp(-0.5 * angles**2)[:, None] * normal
    return cortex._replace(white=white * np.exp(-AREA_LOSS * ill / 2)).thickened(-thinning)


def _measured(cortex: Cortex, noise: float, generator: np.random.Generator) -> Cortex:
    errors = 0.04 * noise * smooth_noise(20, 4, generator)
    white = cortex.white * generator.normal(1, 0.001 * noise) + errors[:, :3]
    return cortex._replace(white=white).thickened(errors[:, 3])
