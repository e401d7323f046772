"""What a group model consists of, for each analysis: the files it lists, its graph and products."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

from morphosphere.core.errors import InputError
from morphosphere.core.table import Table
from morphosphere.pipelines.cohort import Cohort
from morphosphere.pipelines.cortex import template_files, template_name
from morphosphere.pipelines.derivatives import Unit
from morphosphere.pipelines.measures import MEASURES, SHAPE_MEASURES, Measure
from morphosphere.pipelines.names import Scan, file_name
from morphosphere.pipelines.options import Options
from morphosphere.pipelines.publishing import Product
from morphosphere.workflows.graph import Graph, Output, Step
from morphosphere.workflows.group import GroupSteps, ResultSteps
from morphosphere.workflows.subcortex import ShapeGroupSteps

Processing = dict[str, dict[str, Any]]
_STATISTICS = {
    "t": ({"stat": "t"}, "t statistic; 0 where not tested."),
    "effect": ({"stat": "effect"}, "Coefficient of the tested column; 0 where not tested."),
    "p_fwe": (
        {"stat": "p", "desc": "fwe"},
        "Two-sided p, corrected over all surfaces; 1 where not tested.",
    ),
}


class Model(ABC):
    """``build`` fills ``graph`` and ``products``."""

    measures: dict[str, Measure]

    def __init__(self, unit: Unit, cohort: Cohort, measure: str, options: Options) -> None:
        self.unit, self.cohort, self.measure, self.options = unit, cohort, measure, options
        self.folder = Path("group", unit.label)
        self.listing = unit.out_dir / self.folder / f"{unit.label}_maps.tsv"
        self.graph = Graph()
        self.products: list[Product] = []

    @abstractmethod
    def table(self, scans: list[Scan]) -> Table:
        """The participant level's files, relative to ``listing``."""

    @abstractmethod
    def build(self, processing: Processing, glm: dict[str, Any], about: dict[str, Any]) -> str:
        """Returns a line that says what is tested."""

    def _file(self, scan: Scan, part: str) -> str:
        return f"../../{self.cohort.entry(scan, part)['File']}"

    def _publish(self, output: Output, ending: str, sidecar: Any = None, **entities: str) -> None:
        name = file_name(ending, model=self.unit.label.removeprefix("model-"), **entities)
        self.products.append(Product(output, self.folder / name, sidecar))

    def _publish_test(self, test: Step, about: dict[str, Any]) -> None:
        self._publish(test["design"], "design.tsv")
        self._publish(test["peaks"], "peaks.tsv", about)
        self._publish(test["model"], "summary.json")

    def _publish_maps(self, results: ResultSteps, about: dict[str, Any], **where: str) -> None:
        for key, (entities, text) in _STATISTICS.items():
            units = {"Units": self.measures[self.measure].units} if key == "effect" else {}
            sidecar = {"Description": text, **units, **about}
            self._publish(results.maps[key], "statmap.func.gii", sidecar, **where, **entities)
        coverage = {
            "Description": "Share of the people who have a value here; tested where it is 1."
        }
        self._publish(results.maps["coverage"], "coverage.func.gii", coverage, **where)
        self._publish(
            results.maps["tested"], "mask.label.gii", {"Description": "Tested vertices."}, **where
        )
        for key, output in results.pictures.items():
            self._publish(output, "figure.png", hemi=where.get("hemi", ""), desc=key)


class CortexModel(Model):
    measures = MEASURES

    def table(self, scans: list[Scan]) -> Table:
        columns: dict[str, list[str | None]] = {
            "participant_id": [f"sub-{s.subject}" for s in scans]
        }
        for column, hemi in zip(("path", "path_right"), self.cohort.parts, strict=False):
            columns[column] = [self._file(scan, hemi) for scan in scans]
        return Table(columns, [scan.label for scan in scans])

    def build(self, processing: Processing, glm: dict[str, Any], about: dict[str, Any]) -> str:
        given = template_files(self.options)
        templates = {hemi: given.get(hemi) for hemi in processing}
        for hemi, choices in processing.items():
            if choices["Template"] != template_name(templates[hemi]):
                raise InputError(
                    f"the subjects were registered to {choices['Template']}. Give the group level "
                    "the same --template as the participant level."
                )
        density, units = choices["Density"], self.measures[self.measure].units
        steps = GroupSteps(self.graph, templates, density, glm | {"table": self.listing}, units)
        self._publish_test(steps.test, about)
        for hemi, results in steps.results.items():
            self._publish_maps(
                results, about, hemi=hemi, space="study" if given else "fsaverage", den=density
            )
        return f"Maps: {density} vertices, smoothed by {choices['SmoothingFWHM']:g} mm FWHM."


class ShapeModel(Model):
    measures = SHAPE_MEASURES

    def table(self, scans: list[Scan]) -> Table:
        rows = [
            {"participant_id": f"sub-{scan.subject}", "session_id": f"ses-{scan.session or 'none'}"}
            | about
            | {"path": self._file(scan, part)}
            for scan in scans
            for part, about in self._structures().items()
        ]
        names = [name for name in rows[0] if name != "session_id" or any(s.session for s in scans)]
        return Table({name: [row[name] for row in rows] for name in names}, [""] * len(rows))

    def build(self, processing: Processing, glm: dict[str, Any], about: dict[str, Any]) -> str:
        if self.measure in ("displacement", "dilatation") and glm["contrast"].lower() in (
            "1",
            "intercept",
        ):
            raise InputError(
                f"{self.measure} is measured from the group's mean, so its own mean says nothing. "
                "To compare left with right, add --measure asymmetry."
            )
        size, units = self.options.size, self.measures[self.measure].units
        steps = ShapeGroupSteps(self.graph, self.listing, size, self.measure, glm, units)
        about = about | {"Size": size}
        self._publish_test(steps.test, about)
        self._publish(steps.test["regions"], "structures.tsv", about)
        self._publish_maps(steps.results, about)
        mean = {"Description": "The structures' mean shapes, on which the maps lie.", "Units": "mm"}
        self._publish(steps.aligned["mean"], "boundary.surf.gii", mean, desc="mean")
        self._publish(steps.aligned["structures"], "dseg.label.gii", {"Description": "Structures."})
        tables = {
            "surfaces",
            "members",
            "spectra",
            "sheets",
            "displacement",
            "dilatation",
            "volume",
        }
        for name in sorted(tables | {"mean_curvature", self.measure.replace("-", "_")}):
            self.products.append(
                Product(steps.aligned[name], self.folder / "shapes" / f"{name}.tsv")
            )
        tested = {about["structure"] for about in self._structures().values()}
        return f"Shapes: {len(tested)} structure(s), aligned with --size {size}."

    def _structures(self) -> dict[str, dict[str, str]]:
        """For asymmetry, the two sides of a structure are aligned as one."""
        parts = self.cohort.parts
        if self.measure != "asymmetry":
            return {part: {"structure": part} for part in parts}
        names = [
            part[4:] for part in parts if part.startswith("left") and f"right{part[4:]}" in parts
        ]
        if not names:
            raise InputError(
                "asymmetry needs a pair of structures, such as leftCaudate and rightCaudate."
            )
        sides = {"left": "L", "right": "R"}
        return {
            word + name: {"structure": name[:1].lower() + name[1:], "side": side}
            for name in names
            for word, side in sides.items()
        }


MODELS: dict[str, type[Model]] = {"cortex": CortexModel, "subcortex": ShapeModel}
