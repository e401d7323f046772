"""Models of the cortex: at its vertices, or in the regions of an atlas."""

from collections import Counter
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from morphosphere.core.errors import InputError, some_of
from morphosphere.io.surface_names import FSLR
from morphosphere.pipelines.analyses.cortex.asymmetry import asked_asymmetries, require_asymmetries
from morphosphere.pipelines.analyses.cortex.atlases import atlas_name
from morphosphere.pipelines.analyses.cortex.fslr import FSLR_GRID, cifti_twins, fslr_files, on_fslr
from morphosphere.pipelines.analyses.cortex.job import template_files, template_name
from morphosphere.pipelines.analyses.cortex.options import CortexOptions
from morphosphere.pipelines.analyses.cortex.parcellation import (
    require_one_model,
    require_one_origin,
)
from morphosphere.pipelines.analyses.cortex.scenes import group_cortex_scene
from morphosphere.pipelines.analyses.model import Model, Processing, Review
from morphosphere.pipelines.bids.names import parse_name
from morphosphere.pipelines.store.status import Facts, Status
from morphosphere.pipelines.views.content import table_rows
from morphosphere.stats.people import Visit
from morphosphere.studies.design.study import Study
from morphosphere.workflows.asymmetry import SYMMETRIC_REGISTER
from morphosphere.workflows.cortex import MODEL_ATLAS
from morphosphere.workflows.cortex_measures import AMOUNTS
from morphosphere.workflows.group import GroupSteps, ModelSteps

_ATLAS_VOTERS = 15
# The template's outputs, each with its ending and description.
_TEMPLATE_FILES = {
    "inflated": ("inflated.surf.gii", "The template's inflated surface, to draw the maps on."),
    "white": ("white.surf.gii", "The template's white surface, on which clusters are measured."),
    "depth": ("sulc.shape.gii", "The template's sulcal depth; positive in sulci."),
}


def _regions(options: CortexOptions) -> str | None:
    """A label map in --regions is for diffusion."""
    return None if options.volume_atlas else options.regions


def _is_on_fslr(options: CortexOptions) -> bool:
    return options.model_space == FSLR and not _regions(options)


class CortexModel(Model[CortexOptions]):
    """A test at every vertex of both hemispheres, corrected over them together."""

    template = "cortex/group.html"

    @classmethod
    def variant(cls, facts: Facts) -> "type[CortexModel]":
        """With --regions, that of regions."""
        return RegionModel if facts.get("Atlas") else CortexModel

    @staticmethod
    def own_facts(options: CortexOptions) -> Facts:
        """The atlas of --regions."""
        return {"Atlas": _regions(options)}

    @staticmethod
    def also_uses(status: Status, options: CortexOptions) -> list[str]:
        """The atlas of --regions, and the registration that asymmetry needs."""
        used = [atlas] if (atlas := _regions(options)) else []
        return [*used, SYMMETRIC_REGISTER] if asked_asymmetries(options) else used

    @classmethod
    def map_name(cls, measure: str, options: CortexOptions) -> str:
        """Each measure has a map of its own on fsLR."""
        return on_fslr(measure) if _is_on_fslr(options) else measure

    @staticmethod
    def choose_parts(
        counts: Counter[str], statuses: list[Status], options: CortexOptions
    ) -> tuple[list[str], list[str]]:
        """A scan that was not resampled to fsLR is to be processed, not left out."""
        require_asymmetries(statuses, options)
        maps = (own for status in statuses for own in status["Maps"].values())
        lacking = (own["area"]["File"] for own in maps if on_fslr("area") not in own)
        if _is_on_fslr(options) and (
            who := {Path(name).name.split("_hemi")[0] for name in lacking}
        ):
            raise InputError(
                f"there are no maps on fsLR of {some_of(sorted(who))}. Run the participant level "
                "with --output-spaces fsLR."
            )
        return sorted(+counts), []

    def build(
        self, study: Study, processing: Processing, glm: dict[str, Any], about: dict[str, Any]
    ) -> str:
        """On the template that the scans were registered to, with clusters named by an atlas."""
        given = template_files(self.options)
        templates = {hemi: given.get(hemi) for hemi in processing}
        for hemi, choices in processing.items():
            if choices["Template"] != template_name(templates[hemi]):
                raise InputError(
                    f"the subjects were registered to {choices['Template']}. Give the group level "
                    "the same --template as the participant level."
                )
        fslr = {h: fslr_files(self.options, h) for h in processing if _is_on_fslr(self.options)}
        space = "study" if given else "fsaverage"
        grid = FSLR_GRID if fslr else {"space": space, "den": choices["Density"]}
        steps = GroupSteps(
            self.graph,
            templates,
            grid["den"],
            glm | {"table": self.listing},
            self.outcome(study),
            self._parcellations(study, grid),
            fslr,
        )
        self._publish_test(steps.model, about)
        self._publish_figures(steps.pictures)
        for hemi, ending in steps.endings.items():
            self._publish_maps(steps.model, about, ending, images=False, hemi=hemi, **grid)
            for name, (suffix, text) in _TEMPLATE_FILES.items():
                output = self.graph.steps[f"{hemi}_template"][name]
                self._publish(output, suffix, {"Description": text}, hemi=hemi, **grid)
        for hemi, labels in steps.atlases.items():
            sidecar = {"Description": "The region that most subjects have at each vertex."}
            self._publish(labels, "dseg.label.gii", sidecar, hemi=hemi, seg=self._atlas, **grid)
        if steps.atlases:
            self._publish(steps.model.test["regions"], "regions.tsv", about)
        self.products += cifti_twins(self.graph, self.products)
        where = f"{grid['den']} vertices{' of fsLR' if fslr else ''}"
        return f"Maps: {where}, smoothed by {choices['SmoothingFWHM']:g} mm FWHM."

    @staticmethod
    def review(stem: Path, status: Status) -> Review:
        """The maps in a surface view."""
        return Review({"scene": group_cortex_scene(stem.parents[2], status)})

    def _atlases(self) -> list[str]:
        """The parcellations that the scans have, commonest first."""
        names = (name for status in self.cohort.scans.values() for name in status["Files"])
        found = (
            parse_name(Path(n).name)[0].get("seg") for n in names if n.endswith("_dseg.label.gii")
        )
        return [name for name, _ in Counter(filter(None, found)).most_common()]

    @cached_property
    def _atlas(self) -> str:
        """The one that was asked for, or else the commonest; empty if there is none."""
        present = self._atlases()
        asked = _regions(self.options) or next(iter(self.options.atlas), None)
        if asked and atlas_name(asked) not in present:
            raise InputError(
                f"no scan has the atlas {asked}; they have {some_of(present) or 'none'}. "
                f"Run the participant level with --atlas {asked}."
            )
        return atlas_name(asked) if asked else next(iter(present), "")

    def _parcellations(
        self, study: Study, grid: dict[str, str]
    ) -> dict[str, list[tuple[Path, Path | None]]]:
        """Of a few people, spread over the study: enough to settle most vertices' region."""
        people = {row[0].visit.person: row[0].visit for row in study.rows}
        found: dict[str, list[tuple[Path, Path | None]]] = {}
        out_dir = self.unit.out_dir
        for hemi in self.cohort.parts:
            for scan in list(people.values())[:: 1 + (len(people) - 1) // _ATLAS_VOTERS]:
                file = partial(self.cohort.file, scan, hemi=hemi)
                if labels := file("dseg.label.gii", seg=self._atlas, **grid):
                    found.setdefault(hemi, []).append((out_dir / labels, None))
                # Releases up to 0.2 kept a parcellation on the scan's own vertices alone.
                elif (labels := file("dseg.label.gii", seg=self._atlas)) and (
                    sphere := file("sphere.surf.gii", desc="reg")
                ):
                    found.setdefault(hemi, []).append((out_dir / labels, out_dir / sphere))
        return found


class RegionModel(CortexModel):
    """A test of each region's mean or total, in the subjects' own parcellations."""

    template = "group.html"

    def files(self, scan: Visit) -> list[str]:
        """Each hemisphere's table of regions, or none if one is missing."""
        found = [
            self.cohort.file(scan, "morph.tsv", hemi=h, seg=self._atlas) for h in self.cohort.parts
        ]
        return list(filter(None, found)) if all(found) else []

    @staticmethod
    def review(stem: Path, status: Status) -> Review:
        """Every region's result."""
        return Review(
            {"regions": table_rows(Path(f"{stem}_regions.tsv"), "name")},
            unshown=("Density", "SmoothingFWHM", "SmoothingSurface"),
        )

    def build(
        self, study: Study, processing: Processing, glm: dict[str, Any], about: dict[str, Any]
    ) -> str:
        """Refuses regions that come from different models or sources."""
        if self._atlas == MODEL_ATLAS:
            require_one_model(self.cohort.scans)
        require_one_origin(self.cohort, self._atlas, {str(scan.data[0]) for scan in study.scans})
        column = f"{self.measure.replace('-', '_')}_{'sum' if self.measure in AMOUNTS else 'mean'}"
        column = "area_mm2" if self.measure == "area" else column
        steps = ModelSteps(
            self.graph, self.outcome(study), table=self.listing, columns=[column], **glm
        )
        self._publish_test(steps, about)
        self._publish(steps.test["regions"], "regions.tsv", about)
        return f"Regions: {column} in {self._atlas}, without smoothing."


MODEL = CortexModel
