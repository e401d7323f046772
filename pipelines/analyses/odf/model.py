"""The model of diffusion scans: ODFs, tensors or their maps, at the voxels of a template."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from morphosphere.core.errors import InputError, some_of
from morphosphere.core.table import Table
from morphosphere.io.dwimaps import harmonic_encoding, model_entry, tensor_encoding
from morphosphere.io.image_spaces import STUDY
from morphosphere.pipelines.analyses.model import Model, Processing, Review
from morphosphere.pipelines.analyses.odf.options import OdfOptions
from morphosphere.pipelines.analyses.odf.review import review_fields
from morphosphere.pipelines.analyses.odf.transforms import routes, shared_space
from morphosphere.pipelines.bids.filters import passes
from morphosphere.pipelines.store.publishing import ProductFile
from morphosphere.pipelines.store.source_files import source_files
from morphosphere.pipelines.store.status import MapEntry, Status
from morphosphere.stats.design import Design
from morphosphere.stats.people import Visit
from morphosphere.studies.design.study import Study
from morphosphere.workflows.diffusion_group import FieldGroupSteps

_IMAGES = {
    "template": "Mean FA of the scans.",
    "mean": "Fréchet mean of the scans.",
    "deviation": "RMS distance of the scans from their mean.",
}


class DiffusionModel(Model[OdfOptions]):
    """A test at every voxel, after the scans have been brought to one template."""

    template = "odf/group.html"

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
        series = {n: m for n, m in status["Maps"].items() if passes(m[measure]["Entities"], query)}
        if not (found := list(series.values())):
            return None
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

    def build(
        self, study: Study, processing: Processing, glm: dict[str, Any], about: dict[str, Any]
    ) -> str:
        """Also publishes the template, the mean and the fit at both ends of the effect."""
        design, options = study.design, self.options
        kind = self.measure if self.definition.is_vector else "scalar"
        if kind != "scalar" and not (design.involved or self.change):
            raise InputError(
                f"{self.measure} is measured from the group's mean, so its own mean says nothing."
            )
        enrolled = {scan.data[0] for scan in study.scans}
        scans = [scan for scan in self.cohort.scans if scan.label in enrolled]
        space, self._transforms = self._routes(scans)
        in_place = space != STUDY and not any(self._transforms)
        fields = {"kind": kind, "fwhm": options.odf_fwhm, "components": options.components}
        steps = FieldGroupSteps(
            self.graph,
            self.listing,
            fields | {"aligned": in_place, "keep_faulty": options.keep_faulty},
            glm,
            self.outcome(study),
            effect_arguments(design),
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
        self.products += [
            ProductFile(steps.aligned[name], self.folder / "fields" / f"{name}.tsv")
            for name in ("scores", "members")
        ]
        way = "as they lie" if in_place else "by their own transforms"
        place = "their own average" if space == STUDY else f"{space}, {way}"
        return f"Images: in {place}, smoothed by {options.odf_fwhm:g} mm FWHM."

    @staticmethod
    def review(stem: Path, status: Status) -> Review:
        """How well each scan aligned, and how the heads lay."""
        return review_fields(stem)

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


def _content(image: str, measure: str, made: dict[str, Any]) -> dict[str, Any]:
    """What BEP016 asks of an image's sidecar. The template is FA, and the deviation a distance."""
    is_odf = measure == "odf" and image != "template"
    model = model_entry(made["OdfModel"] if is_odf else "tensor")
    if image in ("template", "deviation") or measure not in ("odf", "tensor"):
        return model
    return model | (harmonic_encoding(made["OdfDegree"]) if is_odf else tensor_encoding())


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
