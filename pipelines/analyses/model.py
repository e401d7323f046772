"""What all group models share: their listing, their question, and the names of their products."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any, Generic, NamedTuple

from morphosphere.core.errors import InputError
from morphosphere.core.table import Table
from morphosphere.interfaces.arguments.glm import ChangeName
from morphosphere.interfaces.engine.signature import signature_of
from morphosphere.interfaces.nodes.plot_clusters import plot_clusters
from morphosphere.interfaces.nodes.plot_regions import plot_regions
from morphosphere.pipelines.analyses.cohort import Cohort
from morphosphere.pipelines.analyses.quality import Reading
from morphosphere.pipelines.bids.names import as_label, file_name
from morphosphere.pipelines.bids.plan import OwnOptions
from morphosphere.pipelines.options.catalogue import MEASURES_OF
from morphosphere.pipelines.options.declaration import NEVER_NEGATIVE
from morphosphere.pipelines.store.derivatives import Unit
from morphosphere.pipelines.store.publishing import ProductFile
from morphosphere.pipelines.store.status import Facts, Status
from morphosphere.pipelines.views.content import PRINT
from morphosphere.stats.effects import is_slope
from morphosphere.stats.people import Visit
from morphosphere.studies.design.study import Study
from morphosphere.workflows.graph import Graph
from morphosphere.workflows.group import ModelSteps, Outcome
from morphosphere.workflows.steps import Output

Processing = dict[str, dict[str, Any]]
_SIZE = "Effect size, of the kind that EffectSize names"
_FAMILY = "Every place that this model tests, and no other measure or analysis."
# Each map's entities stat and desc, and its description.
_STATISTICS = {
    "t": ("t", "", "t statistic"),
    "f": ("F", "", "F statistic"),
    "tfce": ("tfce", "", "Threshold-free cluster enhancement"),
    "effect": ("effect", "", "Estimate of the contrast"),
    "effect_low": ("effectLow", "", "Lower pointwise 95% confidence limit of the estimate"),
    "effect_high": ("effectHigh", "", "Upper pointwise 95% confidence limit of the estimate"),
    "effect_size": ("size", "", _SIZE),
    "effect_size_low": ("sizeLow", "", f"{_SIZE}: lower pointwise 95% confidence limit"),
    "effect_size_high": ("sizeHigh", "", f"{_SIZE}: upper pointwise 95% confidence limit"),
    "p_fwe": (
        "p",
        "fwe",
        "Two-sided p, corrected by the largest statistic over all that is tested",
    ),
    "p_corrected": ("pCorrected", "", "Two-sided family-wise p by the chosen correction"),
    "p_fdr": ("q", "fdr", "Two-sided p, adjusted for the false discovery rate"),
    "p_uncorrected": ("pUncorrected", "", "Two-sided p by resampling, not corrected"),
}
_TABLES = {"model": "summary.json", "resamples": "resamples.json"}
_NONE: Mapping[str, Any] = MappingProxyType({})


class Review(NamedTuple):
    """``context`` goes to the report's template, and ``checks`` to the top of it and the terminal.

    ``readings`` and ``flags`` add to the table of scans, by their labels. ``left_out`` says why
    the model's own steps dropped a scan. The report omits the ``unshown`` choices, which do not
    bear on this model.
    """

    context: Mapping[str, Any] = _NONE
    checks: Sequence[str] = ()
    readings: Mapping[str, Sequence[Reading]] = _NONE
    flags: Mapping[str, Sequence[str]] = _NONE
    left_out: Mapping[str, str] = _NONE
    unshown: Sequence[str] = ()


class Model(ABC, Generic[OwnOptions]):
    """``build`` fills ``graph`` and ``products``. ``template`` is the report's.

    ``naming_options`` enter its name even at their defaults. ``made_from`` is the participant
    level's map, if all measures come from one.
    """

    template = "group.html"
    naming_options: tuple[str, ...] = ()
    made_from: str | None = None

    def __init__(self, unit: Unit, cohort: Cohort, measure: str, options: OwnOptions) -> None:
        self.unit, self.cohort, self.measure, self.options = unit, cohort, measure, options
        self.definition = MEASURES_OF[cohort.analysis][measure]
        self.folder = Path("group", unit.label)
        self.listing = unit.out_dir / self.folder / f"{unit.label}_maps.tsv"
        self.graph = Graph()
        self.products: list[ProductFile] = []

    @classmethod
    def variant(cls, facts: Facts) -> "type[Model[OwnOptions]]":
        """The class of a model with these facts, where the analysis has several."""
        return cls

    @classmethod
    def map_name(cls, measure: str, options: OwnOptions) -> str:
        """The key among a scan's ``Maps`` of what a model of this measure reads."""
        return cls.made_from or measure

    @staticmethod
    def own_facts(options: OwnOptions) -> Facts:
        """What its status records of its own options."""
        return {}

    @staticmethod
    def choosing(query: dict[str, Any]) -> dict[str, Any]:
        """The part of the filter that chooses among the participant level's results."""
        return {key: value for key, value in query.items() if key == "ses"}

    @staticmethod
    def also_uses(status: Status, options: OwnOptions) -> list[str]:
        """What a fault of this scan can spoil, beside the parts that are tested."""
        return []

    @staticmethod
    def narrowed(scan: Visit, status: Status, measure: str, query: dict[str, Any]) -> Status | None:
        """A scan's status with only the maps that pass the filter; None if none does."""
        return status

    @staticmethod
    def choose_parts(
        counts: Counter[str], statuses: list[Status], options: OwnOptions
    ) -> tuple[list[str], list[str]]:
        """The parts to test and those too rare to test, given how many scans have each sound."""
        return sorted(+counts), []

    @staticmethod
    def review(stem: Path, status: Status) -> Review:
        """What the report shows of a published model, beyond what all models share.

        Its files' names begin with ``stem``, which is OUT_DIR/group/LABEL/LABEL.
        """
        return Review()

    @staticmethod
    def further_findings(stem: Path, status: Status) -> list[str]:
        """Those of any tests beside the main one, in a sentence each."""
        return []

    def files(self, scan: Visit) -> list[str]:
        """The participant level's files that are tested, relative to the output dataset."""
        return [self.cohort.entry(scan, part)["File"] for part in self.cohort.parts]

    def table(self, scans: list[Visit]) -> Table:
        """The listing for ``glm``, whose paths are relative to it. It follows ``build``."""
        rows = [
            dict(zip(("path", "path_right"), map(self._listed, self.files(s)), strict=False))
            for s in scans
        ]
        return self._table(scans, rows)

    def further_listings(self, scans: list[Visit]) -> dict[Path, Table]:
        """Any others that its steps read. They follow ``build`` too."""
        return {}

    @abstractmethod
    def build(
        self, study: Study, processing: Processing, glm: dict[str, Any], about: dict[str, Any]
    ) -> str:
        """Returns a line that says what is tested."""

    @property
    def change(self) -> ChangeName | None:
        """That of --change, as it applies to this measure."""
        if self.options.change != "relative-rate" or self.definition.sign == NEVER_NEGATIVE:
            return self.options.change
        if self.measure != "dilatation":
            raise InputError(
                f"{self.measure} can be negative, so it has no relative rate. Use rate."
            )
        return "dilatation-rate"

    def outcome(self, study: Study) -> Outcome:
        """The words and units for what is tested."""
        measure, design = self.definition, study.design
        signed = not measure.is_vector and design.tests == 1
        size = "partial r" if is_slope(design.matrix, design.tested) else "Cohen's d"
        return Outcome.of(
            self.measure.replace("-", " "),
            measure.units,
            change=self.change,
            time_unit="year" if study.has_dates else f"unit of {self.options.time}",
            slopes=design.effect_per,
            is_vector=measure.is_vector,
            has_visits=len(study.scans) > len(study.people),
            is_signed=signed,
            size=size if signed else "adjusted partial eta squared",
        )

    @staticmethod
    def _listed(name: str) -> str:
        return f"../../{name}"

    @staticmethod
    def _table(scans: list[Visit], rows: list[dict[str, str]]) -> Table:
        """One row for each of the scans, which may repeat; with their IDs in front."""
        columns: dict[str, list[str | None]] = {
            "participant_id": [f"sub-{s.person}" for s in scans]
        }
        if any(scan.session for scan in scans):
            columns["session_id"] = [f"ses-{scan.session or 'none'}" for scan in scans]
        columns |= {name: [row[name] for row in rows] for name in rows[0]}
        return Table(columns, [scan.label for scan in scans])

    def _publish(self, output: Output, ending: str, sidecar: Any = None, **entities: str) -> None:
        self.products.append(
            ProductFile(output, self.folder / self._name(ending, **entities), sidecar)
        )

    def _name(self, ending: str, **entities: str) -> str:
        return file_name(ending, model=self.unit.label.removeprefix("model-"), **entities)

    def _publish_test(self, steps: ModelSteps, about: dict[str, Any]) -> None:
        for name, output in steps.tables.items():
            self._publish(
                output, _TABLES.get(name, f"{name}.tsv"), about if name == "peaks" else None
            )
        self._publish_figures(steps.plots)

    def _publish_maps(
        self,
        steps: ModelSteps,
        about: dict[str, Any],
        ending: str = "",
        *,
        images: bool = False,
        **where: str,
    ) -> None:
        """One mesh's maps or, with ``images``, those of voxels."""
        maps = steps.maps(ending)
        values, mask = ("nii.gz", "nii.gz") if images else ("func.gii", "label.gii")
        self._publish(
            maps.pop("tested"), f"mask.{mask}", {"Description": "What was tested."}, **where
        )
        counts = {"Description": "How many people, or families, were tested here."}
        self._publish(maps.pop("counts"), f"count.{values}", counts, **where)
        coverage = {"Description": "Share of the scans with a value here."}
        self._publish(maps.pop("coverage"), f"coverage.{values}", coverage, **where)
        for key, output in maps.items():
            stat, desc, text = _STATISTICS[key]
            desc = as_label(steps.correction) if key == "p_corrected" else desc
            sidecar = {"Description": f"{text}; {int(key.startswith('p_'))} where not tested."}
            sidecar |= {"Units": steps.outcome.units} if stat.startswith("effect") else {}
            sidecar |= {"EffectSize": steps.outcome.size} if stat.startswith("size") else {}
            sidecar |= {"Family": _FAMILY} if key in ("p_fwe", "p_corrected", "p_fdr") else {}
            self._publish(
                output, f"statmap.{values}", sidecar | about, **where, stat=stat, desc=desc
            )

    def _publish_figures(self, figures: Mapping[str, Output]) -> None:
        for key, output in figures.items():
            self._publish(output, "figure.png", desc=key)
            for kind, finer in self._for_print(output).items():
                name = self._name(f"figure.{kind}", desc=key)
                self.products.append(ProductFile(finer, self.folder / PRINT / name))

    def _for_print(self, figure: Output) -> dict[str, Output]:
        """By extension: PDF for plots, and PNG for pictures."""
        step, name = self.graph.steps[figure.step], f"{figure.step}_print"
        if step.node is plot_clusters:
            if name not in self.graph.steps:
                self.graph.add(name, plot_clusters, **step.arguments, format="pdf")
            return {"pdf": self.graph.steps[name][figure.name]}
        if all(known.name != "print_png" for known in signature_of(step.node).outputs):
            return {}
        return (
            {"pdf": step["print_pdf"]} if step.node is plot_regions else {"png": step["print_png"]}
        )
