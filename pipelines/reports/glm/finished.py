"""A folder of ``glm`` or ``glm-regions``, read through its provenance."""

from functools import cached_property
from pathlib import Path
from typing import Any

from morphosphere.core.errors import InputError, some_of
from morphosphere.interfaces.engine.records import damaged_files, output_files, record_in
from morphosphere.io import hemisphere
from morphosphere.io.files import read_json
from morphosphere.studies.glm.results import SUMMARY_VERSION
from morphosphere.workflows.group import Outcome

NODES = ("glm", "glm-regions")


class FinishedTest:
    """``outputs`` has the node's files and values by name, and ``inputs`` its files."""

    def __init__(self, folder: Path) -> None:
        records = map(record_in, sorted(folder.glob("provenance*.json")))
        if not (own := [record for record in records if record and record["Node"] in NODES]):
            raise InputError(f"{folder} has no provenance.json of {' or '.join(NODES)}.")
        self.record = record = max(own, key=lambda record: record["EndedAtTime"])
        if damaged := damaged_files(folder, output_files(record)):
            named = some_of(f"{name} is {what}" for name, what in damaged.items())
            raise InputError(f"in {folder}, {named}. Run {record['Node']} again.")
        self.outputs: dict[str, Any] = record["Results"] | {
            name: folder / file["Name"] for name, file in record["Outputs"].items()
        }
        if "finding" not in self.outputs:
            raise InputError(f"{folder} is from an earlier release. Run {record['Node']} again.")
        self.inputs = {
            name: Path(file["Path"])
            for name, file in record["Inputs"].items()
            if isinstance(file, dict)
        }

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The content of model.json."""
        return read_json(self.outputs["model"], SUMMARY_VERSION)

    @cached_property
    def meshes(self) -> dict[str, Path]:
        """By the ending of their maps' names."""
        files = self.inputs | self.outputs
        return {end: files[f"mesh{end}"] for end in ("", "_right") if f"mesh{end}" in files}

    @cached_property
    def sides(self) -> dict[str, str | None]:
        """Of the meshes, as the test found them: two are left and right."""
        if "_right" in self.meshes:
            return {"": "L", "_right": "R"}
        return {end: hemisphere(self.outputs["tested"]) for end in self.meshes}

    def outcome(self, measure: str, units: str) -> Outcome:
        """The words for a ``measure`` whose maps have these ``units``."""
        model = self.summary
        return Outcome.of(
            measure,
            units,
            change=model["Change"],
            time_unit="year" if model["TimeInYears"] else f"unit of {model['Time']}",
            slopes=model.get("EffectPer", []),
            is_vector=model["VectorLength"] > 1,
            has_visits="visits" in self.outputs,
            is_signed=model["Statistic"] == "t",
            size=model["EffectSize"],
        )
