"""The model of subcortical shapes: local tests, modes with a global test, and prediction."""

from collections import Counter
from pathlib import Path
from typing import Any

from morphosphere.core.errors import InputError, some_of
from morphosphere.core.names import side_and_rest
from morphosphere.core.table import Table
from morphosphere.pipelines.analyses.model import Model, Processing, Review
from morphosphere.pipelines.analyses.subcortex.options import SubcortexOptions
from morphosphere.pipelines.analyses.subcortex.review import review_shapes, whole_shape_findings
from morphosphere.pipelines.analyses.subcortex.structures import spellings
from morphosphere.pipelines.store.publishing import ProductFile
from morphosphere.pipelines.store.status import Facts, Status
from morphosphere.stats.people import Visit
from morphosphere.studies.design.enrolment import ELAPSED, SESSION
from morphosphere.studies.design.study import Study
from morphosphere.studies.shapes.tables import MEAN_SPACE
from morphosphere.workflows.subcortex import ShapeGroupSteps

_TABLES = (
    "surfaces",
    "members",
    "spectra",
    "sheets",
    "displacement",
    "dilatation",
    "volumes",
    "volume",
    "mean_curvature",
    "radial_thickness",
    "log_jacobian",
    "faulty",
)
_FROM_THE_MEAN = ("displacement", "displacement-vector", "dilatation", "log-jacobian")
_MEAN = {"Description": "The structures' mean shapes, on which the maps lie.", "Units": "mm"}
_FRAME = {
    "CoordinateSpace": MEAN_SPACE,
    "CoordinateSystem": "RAS, with each structure in the average place and pose that it had in "
    "the scans' own coordinates. It is no standard space.",
}


class ShapeModel(Model[SubcortexOptions]):
    """A test at every point of the structures' mean shapes, and of each shape as a whole."""

    template = "subcortex/group.html"
    naming_options, made_from = ("size", "structures"), "shape"

    @staticmethod
    def own_facts(options: SubcortexOptions) -> Facts:
        """Whether size counts as shape."""
        return {"Size": options.size}

    @staticmethod
    def choose_parts(
        counts: Counter[str], statuses: list[Status], options: SubcortexOptions
    ) -> tuple[list[str], list[str]]:
        """Those that most scans have, or those that --structures gives by name or by numbers."""
        if not options.structures:
            usual = {part for part, count in counts.items() if 2 * count > len(statuses)}
            return sorted(usual), sorted(counts.keys() - usual)
        if not (counts := +counts):
            return [], []
        made_from = {
            (part, frozenset(maps["shape"]["Processing"]["Labels"].split("+")))
            for status in statuses
            for part, maps in status["Maps"].items()
        }
        chosen = set()
        for item in options.structures:
            name, _, union = item.rpartition("=")
            numbers = (
                frozenset(union.split("+")) if all(map(str.isdecimal, union.split("+"))) else None
            )
            names = spellings(name or union) if name or not numbers else list(counts)
            if not (
                found := {p for p, labels in made_from if p in names and numbers in (None, labels)}
            ):
                raise InputError(
                    f"no scan has the structure {item}. They have {some_of(counts, 20)}."
                )
            chosen |= found
        return sorted(chosen), []

    def table(self, scans: list[Visit]) -> Table:
        """A row for each structure of each scan."""
        parts = self._structures()
        rows = [
            about | {"path": self._listed(self.cohort.entry(scan, part)["File"])}
            for scan in scans
            for part, about in parts.items()
        ]
        return self._table([scan for scan in scans for _ in parts], rows)

    def build(
        self, study: Study, processing: Processing, glm: dict[str, Any], about: dict[str, Any]
    ) -> str:
        """Unless it tests volumes, it aligns the shapes first and adds the global test."""
        tests_the_mean = not (study.design.involved or self.change or self.measure == "asymmetry")
        if tests_the_mean and self.measure in _FROM_THE_MEAN:
            raise InputError(
                f"{self.measure} is measured from the group's mean, so its own mean says nothing. "
                "To compare left with right, add --measure asymmetry."
            )
        size, is_volume = self.options.size, self.measure == "volume"
        if is_volume and (correction := self.options.correction) not in ("max", "fdr"):
            raise InputError(
                f"a structure has one volume and no clusters, so use --correction max or fdr in "
                f"place of {correction}."
            )
        steps = ShapeGroupSteps(
            self.graph,
            self.listing,
            size,
            self.measure,
            glm,
            self.outcome(study),
            self.options.keep_faulty,
            # A structure may hide another, but each side has views of its own.
            apart=len({side_and_rest(part)[1] for part in self.cohort.parts}) > 1,
        )
        about = about | {"Size": size}
        self._publish_test(steps.model, about if is_volume else about | _FRAME)
        self._publish(steps.model.test["regions"], "structures.tsv", about)
        tables = {name: steps.measured[name] for name in ("volumes", "members", "faulty")}
        if aligned := steps.aligned:
            self._publish_maps(steps.model, about | {"CoordinateSpace": MEAN_SPACE})
            self._publish_figures(steps.pictures)
            tables = {name: aligned[name] for name in _TABLES}
            tables[self.measure.replace("-", "_")] = steps.maps
            self._publish(aligned["mean"], "boundary.surf.gii", _MEAN | _FRAME, desc="mean")
            self._publish(aligned["structures"], "dseg.label.gii", {"Description": "Structures."})
        self.products += [
            ProductFile(table, self.folder / "shapes" / f"{name}.tsv")
            for name, table in tables.items()
        ]
        if aligned and not tests_the_mean:
            modes, test = steps.add_modes(self.options.modes)
            for name in ("modes", "scores", "scans", "pictures"):
                self.products.append(
                    ProductFile(modes[name], self.folder / "modes" / f"{name}.tsv")
                )
            self._publish(test["regions"], "structures.tsv", about, desc="global")
        if target := self.options.predict:
            self._publish(
                steps.add_prediction(*self._predictors(study, target))["predictions"],
                "predictions.tsv",
            )
        tested = {about["structure"] for about in self._structures().values()}
        if is_volume:
            return f"Volumes: {len(tested)} structure(s), as scanned."
        return f"Shapes: {len(tested)} structure(s), aligned with --size {size}."

    @staticmethod
    def review(stem: Path, status: Status) -> Review:
        """Each structure's result, modes and correspondence."""
        return review_shapes(stem, status)

    @staticmethod
    def further_findings(stem: Path, status: Status) -> list[str]:
        """Of shape as a whole."""
        return list(whole_shape_findings(stem, status))

    @staticmethod
    def _predictors(study: Study, target: str) -> tuple[str, list[str]]:
        """The target, and the model's other columns as confounds; read as the model reads them."""
        if study.question.whole_blocks:
            raise InputError(
                "--predict splits people into folds, so it would learn from their relatives in "
                f"{study.question.blocks}. Name that column family_id in place of --whole-blocks, "
                "or choose one person of each block with --participant-label."
            )
        design = study.design
        terms = {
            name.casefold(): f"C(`{name}`)" if name in design.levels else name
            for name in design.variables
            if name not in (SESSION, ELAPSED)
        }
        if target.casefold() not in terms:
            raise InputError(f"--predict takes a column of the formula: {some_of(terms)}.")
        return terms.pop(target.casefold()), list(terms.values())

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


MODEL = ShapeModel
