"""A simulated dataset's description, and its made-up people."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from morphosphere.core.errors import InputError
from morphosphere.io.files import read_json, write_json
from morphosphere.io.tables import write_table
from morphosphere.pipelines.store.derivatives import BIDS_VERSION

NAME = "Simulated cohort: no real people"


class Person(NamedTuple):
    """A row of participants.tsv."""

    participant_id: str
    group: str
    age: int
    sex: str

    @property
    def is_patient(self) -> bool:
        """Patients have the planted effects."""
        return self.group == "patient"


def made_up_person(index: int, generator: np.random.Generator) -> Person:
    """Every second person is a patient, and each group has both sexes."""
    group, age = ("control", "patient")[index % 2], int(generator.integers(20, 71))
    return Person(f"sub-{index + 1:02}", group, age, "FM"[index // 2 % 2])


def is_simulation(bids_dir: Path, name: str = NAME) -> bool:
    """Whether the folder holds the simulated dataset of this name."""
    description = bids_dir / "dataset_description.json"
    return description.exists() and read_json(description).get("Name") == name


def start_dataset(bids_dir: Path, name: str = NAME) -> None:
    """Only an empty folder, or an earlier simulation of the same name, is written into."""
    if any(bids_dir.glob("*")) and not is_simulation(bids_dir, name):
        raise InputError(f"{bids_dir} holds other data. Choose a new folder.")
    description = {"Name": name, "BIDSVersion": BIDS_VERSION, "DatasetType": "raw"}
    write_json(bids_dir / "dataset_description.json", description)


def write_participants(bids_dir: Path, people: Iterable[Person]) -> None:
    """Write participants.tsv, with a column for each field of ``Person``."""
    write_table(bids_dir / "participants.tsv", Person._fields, people)
