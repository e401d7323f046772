"""One scan's cortical job: its graph, and the name and sidecar of each product."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from morphosphere.core.errors import InputError
from morphosphere.core.sides import SIDES
from morphosphere.io.files import file_digest
from morphosphere.io.surface_names import FSLR
from morphosphere.io.surfaces import hemisphere, read_surface, vertex_count
from morphosphere.pipelines.analyses.cortex.asymmetry import add_asymmetry
from morphosphere.pipelines.analyses.cortex.atlases import with_held_atlas
from morphosphere.pipelines.analyses.cortex.columns import region_columns
from morphosphere.pipelines.analyses.cortex.fslr import FSLR_GRID, cifti_twins, fslr_files, on_fslr
from morphosphere.pipelines.analyses.cortex.options import DEFAULT_DEGREE, MEASURES, CortexOptions
from morphosphere.pipelines.analyses.cortex.parcellation import parcellation_model
from morphosphere.pipelines.analyses.cortex.surfaces import Surfaces
from morphosphere.pipelines.analyses.global_files import add_globals
from morphosphere.pipelines.analyses.scan_jobs import (
    SCANNER_FRAME,
    anat_product,
    figure_product,
    scan_job,
)
from morphosphere.pipelines.bids.names import as_label
from morphosphere.pipelines.options.declaration import Measure
from morphosphere.pipelines.store.publishing import Job, ProductFile
from morphosphere.pipelines.store.status import MapEntry
from morphosphere.stats.people import Visit
from morphosphere.surface.spharm.limits import highest_degree
from morphosphere.workflows.cortex import (
    MODEL_ATLAS,
    CortexSettings,
    CortexSteps,
    Hemisphere,
)
from morphosphere.workflows.cortex_grids import GridSteps
from morphosphere.workflows.graph import Graph
from morphosphere.workflows.steps import Output

_COMMON_CHOICES = (
    *("Template", "Registration", "Reconstruction", "FreeSurferStream", "WhiteSurface"),
    *("Density", "SmoothingFWHM", "SmoothingSurface"),
)
_MASK = {"Description": "Cortex, without the medial wall.", "Type": "ROI"}
_TOTALS = {"areas": "area", "thickness": "thickness", "volumes": "grey-volume"}


def template_files(options: CortexOptions) -> dict[str, Path]:
    """The files of --template, by the hemisphere that each says it is."""
    files = {hemisphere(path) or "": path for path in options.template}
    if len(files) != len(options.template) or "" in files:
        raise InputError("--template takes one file from build-template for each hemisphere.")
    return files


def template_name(file: Path | None) -> str:
    """What scans record as their template; a study's is known by its checksum."""
    return f"study template {file_digest(file)[:12]}" if file else "fsaverage"


def cortex_job(candidate: Surfaces, options: CortexOptions) -> Job:
    """One graph for both hemispheres."""
    graph, products, maps, sides = Graph(), [], {}, []
    templates, model = template_files(options), options.parcellation_model
    for inputs in candidate.hemispheres:
        if templates and inputs.hemi not in templates:
            raise InputError(f"--template has no file for the {SIDES[inputs.hemi]} hemisphere.")
        settings = CortexSettings(
            options.density,
            options.fwhm,
            _degree(inputs, options),
            options.bandwidth,
            templates.get(inputs.hemi),
            parcellation_model(model, inputs.hemi) if model else None,
            options.spharm_pairing,
            fslr_files(options, inputs.hemi).sphere if FSLR in options.output_spaces else None,
        )
        sides.append(CortexSteps(graph, with_held_atlas(inputs, options), settings))
        naming = _Naming(candidate, sides[-1])
        products += naming.products()
        maps[inputs.hemi] = naming.maps
    products += [replace(twin, essential=True) for twin in cifti_twins(graph, products)]
    products += add_asymmetry(graph, candidate.scan, sides, maps, options.asymmetry)
    totals = {
        argument: [side.native[measure] for side in sides if measure in side.native] or None
        for argument, measure in _TOTALS.items()
    }
    masks = [side.mask for side in sides]
    products.append(add_globals(graph, candidate, masks=masks, **totals, **candidate.statistics))
    return scan_job(candidate, options, graph, products, maps)


def _degree(inputs: Hemisphere, options: CortexOptions) -> int | None:
    if options.degree is None:
        size = vertex_count(inputs.white) or read_surface(inputs.white, topology="any").n_vertices
        return min(DEFAULT_DEGREE, highest_degree(size))
    return options.degree if isinstance(options.degree, int) else None


def _about(measure: Measure) -> dict[str, Any]:
    return {"Description": measure.description, "Units": measure.units, "Sign": measure.sign}


class _Naming:
    """``maps`` gives each measure's smoothed file and processing, for the group level."""

    def __init__(self, candidate: Surfaces, steps: CortexSteps) -> None:
        self._scan: Visit = candidate.scan
        self._steps, inputs, settings = steps, steps.inputs, steps.settings
        self._space = "study" if settings.template else "fsaverage"
        self._grid = {"space": self._space, "den": settings.density}
        self._choices: dict[str, Any] = {
            "Template": template_name(settings.template),
            "Registration": "FreeSurfer" if inputs.registered_sphere else "morphosphere",
            "Reconstruction": candidate.program,
            "FreeSurferStream": candidate.stream,
            "WhiteSurface": candidate.white_surface,
            "Density": settings.density,
            "SmoothingFWHM": settings.fwhm,
            "SmoothingSurface": "midthickness" if inputs.pial else "white",
            "ThicknessSource": "thickness file" if inputs.thickness else "white and pial surfaces",
            "DepthSource": "sulc file" if inputs.sulc else "white surface",
            "Degree": settings.degree or "F test",
            "Bandwidth": settings.bandwidth,
            "SpharmPairing": settings.pairing,
        }
        self.maps: dict[str, MapEntry] = {}

    def products(self) -> list[ProductFile]:
        own = [*self._surfaces(), *self._measures(), *self._regions(), *self._pictures()]
        own += self._on_grid(self._steps.grid, self._grid)
        return [*own, *(self._on_grid(self._steps.fslr, FSLR_GRID) if self._steps.fslr else ())]

    def _product(
        self, output: Output, ending: str, sidecar: dict[str, Any] | None, **entities: str
    ) -> ProductFile:
        if sidecar and "den" in entities:
            sidecar = sidecar | {"Density": f"{entities['den']} vertices in each hemisphere"}
        hemi = self._steps.inputs.hemi
        return anat_product(self._scan, output, ending, sidecar, hemi=hemi, **entities)

    def _surfaces(self) -> Iterator[ProductFile]:
        steps, registration = self._steps, {"Registration": self._choices["Registration"]}
        for name, output in steps.surfaces.items():
            about = {"Description": f"The {name} surface.", **SCANNER_FRAME}
            yield self._product(output, f"{name}.surf.gii", about)
        about = {
            "Description": f"Sphere of radius 100, registered to {self._space}.",
            **registration,
        }
        yield self._product(steps.sphere, "sphere.surf.gii", about, space=self._space, desc="reg")
        if steps.mapping:
            about = {"Description": "Nearly isometric sphere of radius 100; not registered."}
            yield self._product(steps.mapping["sphere"], "sphere.surf.gii", about)
        smoothing = {key: self._choices[key] for key in ("Degree", "Bandwidth", "Registration")}
        for name, fit in steps.fits.items():
            about = {
                "Description": f"Weighted SPHARM of the {name} surface.",
                **SCANNER_FRAME,
                **smoothing,
            }
            yield self._product(fit["smoothed"], f"{name}.surf.gii", about, desc="spharm")
            yield self._product(
                fit["coefficients"], "spharm.npz", about, space=self._space, desc=name
            )

    def _measures(self) -> Iterator[ProductFile]:
        for name, native in self._steps.native.items():
            measure = MEASURES[name]
            about = _about(measure) | {key: self._choices[key] for key in measure.depends_on}
            yield self._product(native, f"{measure.suffix}.shape.gii", about, desc=measure.desc)

    def _on_grid(self, steps: GridSteps, grid: dict[str, str]) -> Iterator[ProductFile]:
        product = partial(self._product, space=grid["space"], den=grid["den"])
        is_fslr = grid == FSLR_GRID
        registration = {"Registration": self._choices["Registration"]}
        for name, output in steps.surfaces.items():
            about = {"Description": f"The {name} surface.", **SCANNER_FRAME}
            yield product(output, f"{name}.surf.gii", about | registration)
        yield product(steps.mask, "mask.label.gii", _MASK, desc="cortex")
        for atlas, labels in steps.atlases.items():
            # The group level names its clusters by them.
            named = product(labels, "dseg.label.gii", self._about_atlas(atlas), seg=atlas)
            yield replace(named, essential=True)
        for name, resampled in steps.resampled.items():
            measure = MEASURES[name]
            ending, about = f"{measure.suffix}.shape.gii", _about(measure)
            choices = {key: self._choices[key] for key in (*_COMMON_CHOICES, *measure.depends_on)}
            if is_fslr:
                choices = {k: v for k, v in choices.items() if k != "Density"} | {"Space": FSLR}
            yield product(
                resampled, ending, about | choices | {"SmoothingFWHM": 0}, desc=measure.desc
            )
            desc = as_label(f"{measure.desc} smoothed")
            smoothed = product(steps.smoothed[name], ending, about | choices, desc=desc)
            entry: MapEntry = {"File": smoothed.path.as_posix(), "Processing": choices}
            self.maps[on_fslr(name) if is_fslr else name] = entry
            yield smoothed

    def _about_atlas(self, atlas: str) -> dict[str, Any]:
        inputs, text = self._steps.inputs, f"fsaverage's {atlas} parcellation."
        if self._steps.parcellation and atlas == MODEL_ATLAS:
            text = f"A trained model's {atlas} parcellation."
        elif atlas in inputs.atlases:
            text = f"The subject's own {atlas} parcellation."
        elif atlas == inputs.sampled_atlas:
            text = f"The subject's own {atlas} parcellation, sampled from its aparc+aseg volume."
        elif atlas in inputs.atlas_spheres:
            text = f"fsLR's {atlas} parcellation."
        return {"Description": text}

    def _regions(self) -> Iterator[ProductFile]:
        steps = self._steps
        yield self._product(steps.mask, "mask.label.gii", _MASK, desc="cortex")
        columns = region_columns(steps.native)
        for atlas, table in steps.tables.items():
            about = self._about_atlas(atlas)
            yield self._product(table["labels"], "dseg.label.gii", about, seg=atlas)
            yield self._product(table["table"], "morph.tsv", about | columns, seg=atlas)
        if found := steps.parcellation:
            about = {"Description": "The model's probability for the region that it chose."}
            yield self._product(found["confidence"], "confidence.shape.gii", about, seg=MODEL_ATLAS)
            yield self._product(found["annotation"], "dseg.annot", None, seg=MODEL_ATLAS)

    def _pictures(self) -> Iterator[ProductFile]:
        for name, output in self._steps.pictures.items():
            yield figure_product(self._scan, output, hemi=self._steps.inputs.hemi, desc=name)
