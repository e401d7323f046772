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
        return self.group == "patient"


def made_up_person(index: int, generator: np.random.Generator) -> Person:
    """Every second person is a patient, and each group has both sexes."""
    group, age = ("control", "patient")[index % 2], int(generator.integers(20, 71))
    return Person(f"sub-{index + 1:02}", group, age, "FM"[index // 2 % 2])


def start_dataset(bids_dir: Path, name: str = NAME) -> None:
    """Only an empty folder, or an earlier simulation of the same name, is written into."""
    description = bids_dir / "dataset_description.json"
    if any(bids_dir.glob("*")) and not (
        description.exists() and read_json(description).get("Name") == name
    ):
        raise InputError(f"{bids_dir} holds other data. Choose a new folder.")
    write_json(description, {"Name": name, "BIDSVersion": BIDS_VERSION, "DatasetType": "raw"})


def write_participants(bids_dir: Path, people: Iterable[Person]) -> None:
    write_table(bids_dir / "participants.tsv", Person._fields, people)
