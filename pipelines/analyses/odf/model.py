"""The model of diffusion scans: ODFs, tensors or their maps, at the voxels of a template."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from morphosphere.core.errors import InputError, some_of
from morphosphere.core.table import Table
from morphosphere.interfaces.nodes.odf_register import odf_register
from morphosphere.io.dwimaps import harmonic_encoding, model_entry, tensor_encoding
from morphosphere.io.image_spaces import STUDY
from morphosphere.pipelines.analyses.model import Model, Processing, Review
from morphosphere.pipelines.analyses.odf.options import OdfOptions
from morphosphere.pipelines.analyses.odf.review import review_fields
from morphosphere.pipelines.analyses.odf.transforms import routes, shared_space
from morphosphere.pipelines.bids.filters import passes
from morphosphere.pipelines.store.publishing import ProductFile
from morphosphere.pipelines.store.source_files import source_files
from morphosphere.pipelines.store.status import Facts, MapEntry, Status
from morphosphere.pipelines.views.content import table_rows
from morphosphere.stats.design import Design
from morphosphere.stats.people import Visit
from morphosphere.studies.design.study import Study
from morphosphere.workflows.diffusion_group import FieldGroupSteps, RegionGroupSteps
from morphosphere.workflows.steps import Output, Step

_UNCORRECTED = (
    "motion, eddy currents and distortion are not corrected, and can pass for a difference between "
    "people."
)
_IMAGES = {
    "template": "Mean FA of the scans.",
    "mean": "Fréchet mean of the scans.",
    "deviation": "RMS distance of the scans from their mean.",
}


class DiffusionModel(Model[OdfOptions]):
    """A test at every voxel, after the scans have been brought to one template."""

    template = "odf/group.html"

    @classmethod
    def variant(cls, facts: Facts) -> "type[DiffusionModel]":
        """With a label map for --regions, that of its regions."""
        return TractModel if facts.get("Atlas") else DiffusionModel

    @staticmethod
    def own_facts(options: OdfOptions) -> Facts:
        """The label map of --regions."""
        return {"Atlas": atlas.name} if (atlas := options.volume_atlas) else {}

    @staticmethod
    def choosing(query: dict[str, Any]) -> dict[str, Any]:
        """All of it, since it also chooses among a scan's series."""
        return query

    @staticmethod
    def also_uses(status: Status, options: OdfOptions) -> list[str]:
        """The steps that fitted its series."""
        return [maps["odf"]["Step"] for maps in status["Series"]]

    @staticmethod
    def narrowed(scan: Visit, status: Status, measure: str, query: dict[str, Any]) -> Status | None:
        """A scan's diffusion series count as repeats, whatever their names."""
        series = {
            name: maps | {"jacobian": maps["fa"]} if "fa" in maps else maps
            for name, maps in status["Maps"].items()
            if passes(maps["odf"]["Entities"], query)
        }
        if not (found := list(series.values())):
            return None
        if any(measure not in maps for maps in found):
            how = "with --odf-model csd or msmt" if measure == "density" else "again"
            raise InputError(f"{scan.label} has no {measure} map. Run the participant level {how}.")
        if any(maps[measure]["Processing"] != found[0][measure]["Processing"] for maps in found):
            raise InputError(
                f"the series of {scan.label} differ in shell or degree: {some_of(series)}. Choose "
                'among them by a "dwi" query in --bids-filter-file.'
            )
        return status | {"Maps": {"dwi": found[0]}, "Series": found}

    def files(self, scan: Visit) -> list[str]:
        """For each series, the measure and the FA that guides its alignment."""
        return [maps[key]["File"] for maps in self._series(scan) for key in (self.measure, "fa")]

    def table(self, scans: list[Visit]) -> Table:
        """A row for each series, with its own transform if it has one."""
        owners, rows = [scan for scan in scans for _ in self._series(scan)], []
        folder = self.listing.parent.resolve()
        series = (maps for scan in scans for maps in self._series(scan))
        for maps, transform in zip(series, self._transforms, strict=True):
            files = {"path": maps[self.measure]["File"], "guide": maps["fa"]["File"]}
            rows.append({column: self._listed(name) for column, name in files.items()})
            rows[-1]["transform"] = os.path.relpath(transform, folder) if transform else "n/a"
        return self._table(owners, rows)

    def further_listings(self, scans: list[Visit]) -> dict[Path, Table]:
        """The FA maps alone, so that models of any measure share their registration."""
        if not (step := self.graph.steps.get("register")):
            return {}
        owners = [scan for scan in scans for _ in self._series(scan)]
        files = [maps["fa"]["File"] for scan in scans for maps in self._series(scan)]
        table = self._table(owners, [{"path": self._listed(name)} for name in files])
        return {step.arguments["table"]: table}

    def build(
        self, study: Study, processing: Processing, glm: dict[str, Any], about: dict[str, Any]
    ) -> str:
        """Also publishes the template, the mean and the fit at both ends of the effect."""
        design, options = study.design, self.options
        if self.definition.is_vector and not (design.involved or self.change):
            raise InputError(
                f"{self.measure} is measured from the group's mean, so its own mean says nothing."
            )
        if options.atlas_image or options.atlas_lookup:
            raise InputError("--atlas-image and --atlas-lookup are for a label map in --regions.")
        space, place, fields = self._way(study, processing)
        fields |= {"fwhm": options.odf_fwhm, "components": options.components}
        fields |= {"mask": options.mask, "min_fa": options.min_fa}
        steps = FieldGroupSteps(
            self.graph, self.listing, fields, glm, self.outcome(study), effect_arguments(design)
        )
        self._publish_test(steps.model, about)
        self._publish_maps(steps.model, about, images=True, space=space)
        self._publish_figures(steps.pictures)
        images = {name: (steps.aligned[name], text) for name, text in _IMAGES.items()}
        if effect := steps.effect:
            which = design.label
            if design.tests > 1:
                which = f"the part that is largest at the peak of {which}"
            images |= {
                end: (effect[end], f"The fit at the {end} end of {which}.")
                for end in ("low", "high")
            }
        for name, (output, text) in images.items():
            sidecar = {"Description": text} | _content(name, self.measure, processing["dwi"])
            self._publish(output, "dwimap.nii.gz", sidecar, space=space, desc=name)
        self._publish_fields(steps.aligned, "scores", "members")
        return f"Images: in {place}, smoothed by {options.odf_fwhm:g} mm FWHM."

    @staticmethod
    def review(stem: Path, status: Status) -> Review:
        """How well each scan aligned, and how the heads lay."""
        found = review_fields(stem)
        raw = [f"the scans: {_UNCORRECTED}"] if is_raw(status["Processing"]) else []
        return found._replace(checks=[*raw, *found.checks])

    def _way(self, study: Study, processing: Processing) -> tuple[str, str, dict[str, Any]]:
        """The space, how the scans reach it in words, and the same as a node's arguments."""
        options, enrolled = self.options, {scan.data[0] for scan in study.scans}
        if is_raw(processing) and not options.allow_raw:
            raise InputError(
                f"the diffusion scans are raw: {_UNCORRECTED} Preprocess them, as QSIPrep does, "
                "and give those by --derivatives. If they were corrected already, add --allow-raw."
            )
        space, self._transforms = self._routes(
            [s for s in self.cohort.scans if s.label in enrolled]
        )
        if options.affine_only and space != STUDY:
            raise InputError(
                f"--affine-only is for --odf-space {STUDY}, but the scans reach {space}."
            )
        in_place = space != STUDY and not any(self._transforms)
        is_own_kind = self.definition.is_vector or self.measure == "jacobian"
        kind = self.measure if is_own_kind else "scalar"
        arguments: dict[str, Any] = {"kind": kind, "aligned": in_place}
        arguments["keep_faulty"] = options.keep_faulty
        if space == STUDY:
            arguments["registration"] = self._register()
        way = "as they lie" if in_place else "by their own transforms"
        return space, "their own average" if space == STUDY else f"{space}, {way}", arguments

    def _register(self) -> Output:
        guides = self.listing.with_name(f"{self.unit.label}_desc-fa_maps.tsv")
        affine_only = self.options.affine_only
        found = self.graph.add("register", odf_register, table=guides, affine_only=affine_only)
        place = self.folder / "transforms" / "transforms.tsv"
        self.products.append(ProductFile(found["transforms"], place))
        return found["transforms"]

    def _publish_fields(self, step: Step, *names: str) -> None:
        folder = self.folder / "fields"
        self.products += [ProductFile(step[name], folder / f"{name}.tsv") for name in names]

    def _series(self, scan: Visit) -> list[dict[str, MapEntry]]:
        return list(self.cohort.scans[scan]["Series"])

    def _routes(self, scans: list[Visit]) -> tuple[str, list[Path | None]]:
        """The space, and each series' transform to it, if it has one."""
        if self.options.odf_space == STUDY:
            return STUDY, [None for scan in scans for _ in self._series(scan)]
        found = {}
        for scan in scans:
            sources = source_files(self.cohort.scans[scan], self.options.bids_dir)
            folder = next(path.parent for path, _ in sources if "_dwi.nii" in path.name)
            for maps in self._series(scan):
                name = Path(maps["fa"]["File"]).name.partition("_model-")[0]
                found[name] = routes(folder, maps["fa"]["Entities"], self.options.odf_space)
        space = shared_space(found, self.options.odf_space)
        return space, [own.get(space) for own in found.values()]


class TractModel(DiffusionModel):
    """A test of each scan's mean in each region of a volume atlas."""

    def build(
        self, study: Study, processing: Processing, glm: dict[str, Any], about: dict[str, Any]
    ) -> str:
        """Also publishes the means, the template, and the atlas as it lies on that."""
        options, atlas = self.options, Path(str(self.options.volume_atlas))
        if self.definition.is_vector:
            raise InputError(
                f"a region has no mean {self.measure}. With --regions, give --measure fa or "
                "another scalar map."
            )
        if unused := options.stated & {"mask", "min_fa", "odf_fwhm", "components"}:
            flag = min(unused).replace("_", "-")
            raise InputError(f"--{flag} is for a test at voxels, and not for --regions.")
        space, place, regions = self._way(study, processing)
        beside = atlas.with_name(atlas.name.removesuffix(".gz")).with_suffix(".tsv")
        lookup = options.atlas_lookup or (beside if beside.is_file() else None)
        regions |= {"atlas": atlas, "lookup": lookup, "atlas_image": options.atlas_image}
        steps = RegionGroupSteps(self.graph, self.listing, regions, glm, self.outcome(study))
        self._publish_test(steps.model, about)
        self._publish(steps.model.test["regions"], "regions.tsv", about)
        sidecar = {"Description": f"Each scan's mean in each region. {self.definition.description}"}
        self._publish(
            steps.aligned["means"], "means.tsv", sidecar | {"Units": self.definition.units}
        )
        sidecar = {"Description": _IMAGES["template"]} | model_entry("tensor")
        self._publish(
            steps.aligned["template"], "dwimap.nii.gz", sidecar, space=space, desc="template"
        )
        sidecar = {"Description": "The atlas, on the template's grid."}
        self._publish(steps.aligned["labels"], "dseg.nii.gz", sidecar, space=space)
        self._publish_figures({"atlas": steps.aligned["picture"]})
        self._publish_fields(steps.aligned, "scans", "members")
        return f"Regions: the mean in each of {atlas.name}, in {place}, without smoothing."

    @staticmethod
    def review(stem: Path, status: Status) -> Review:
        """Also every region's result."""
        regions = table_rows(Path(f"{stem}_regions.tsv"), "name")
        return DiffusionModel.review(stem, status)._replace(context={"regions": regions})


def _content(image: str, measure: str, made: dict[str, Any]) -> dict[str, Any]:
    """What BEP016 asks of an image's sidecar. The template is FA, and the deviation a distance."""
    is_odf = measure in ("odf", "gfa", "density") and image != "template"
    model = model_entry(made["OdfModel"] if is_odf else "tensor")
    if image in ("template", "deviation") or measure not in ("odf", "tensor"):
        return model
    return model | (harmonic_encoding(made["OdfDegree"]) if is_odf else tensor_encoding())


def is_raw(processing: Processing) -> bool:
    """Whether any scan of a model went through no preprocessing."""
    return "nothing" in processing["dwi"]["Preprocessing"].split(" and ")


def effect_arguments(design: Design) -> dict[str, Any]:
    """One column is shown over its range; one of several, or a weighted sum, over one unit."""
    if isinstance(design.tested, int) and np.ptp(column := design.matrix[:, design.tested]):
        least, most = float(column.min()), float(column.max())
        levels = design.levels.get(design.involved[0], []) if len(design.involved) == 1 else []
        ends = levels if len(levels) == 2 else [f"{design.label} {v:.3g}" for v in (least, most)]
        span = {"span": most - least, "below": float(column.mean()) - least}
        return span | {"names": [design.label], "ends": ends}
    if design.tests == 1:
        return {"names": [design.label]}
    if np.ndim(design.tested) == 1:
        return {"names": [design.columns[int(column)] for column in np.ravel(design.tested)]}
    return {"names": [f"row {row + 1} of {design.label}" for row in range(design.tests)]}


MODEL = DiffusionModel
