"""The cortical graph: from one hemisphere's surfaces to smoothed maps on the template."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from morphosphere.core.errors import InputError
from morphosphere.interfaces.engine.signature import MODEL_FOLDER, NodeFunction
from morphosphere.interfaces.nodes.area import area
from morphosphere.interfaces.nodes.area_dilatation import area_dilatation
from morphosphere.interfaces.nodes.cortex_mask import cortex_mask
from morphosphere.interfaces.nodes.curvature import curvature
from morphosphere.interfaces.nodes.import_map import import_map
from morphosphere.interfaces.nodes.import_sphere import import_sphere
from morphosphere.interfaces.nodes.import_surface import import_surface
from morphosphere.interfaces.nodes.inflate import inflate
from morphosphere.interfaces.nodes.midthickness import midthickness
from morphosphere.interfaces.nodes.parcellate import parcellate
from morphosphere.interfaces.nodes.picture import picture
from morphosphere.interfaces.nodes.regions import regions
from morphosphere.interfaces.nodes.registration_check import registration_check
from morphosphere.interfaces.nodes.resample_labels import resample_labels
from morphosphere.interfaces.nodes.sample_labels import sample_labels
from morphosphere.interfaces.nodes.spharm import spharm
from morphosphere.interfaces.nodes.spharm_geometry import spharm_geometry
from morphosphere.interfaces.nodes.spharm_thickness import spharm_thickness
from morphosphere.interfaces.nodes.sphere_map import sphere_map
from morphosphere.interfaces.nodes.sphere_register import sphere_register
from morphosphere.interfaces.nodes.template import template
from morphosphere.interfaces.nodes.thickness import thickness
from morphosphere.interfaces.nodes.unsmooth import unsmooth
from morphosphere.workflows.cortex_grids import GridSteps, NativeResults
from morphosphere.workflows.cortex_measures import AMOUNTS, add_size_and_folding
from morphosphere.workflows.graph import Graph
from morphosphere.workflows.steps import Output, Step

PARCELLATE, MODEL_ATLAS = "parcellate", "unet"
# Those that an aparc+aseg volume may hold, with FreeSurfer's names for them.
SAMPLED_ATLASES = {"aparc": "aparc", "aparcDKTatlas": "aparc.DKTatlas"}
_INDICES = ("rectified_mean", "rectified_gaussian", "folding", "curvature")
_FITTING_GRIDS = ((49, "10k"), (128, "41k"), (math.inf, "164k"))


@dataclass(frozen=True)
class Hemisphere:
    """One hemisphere's files. Without a registered sphere, it is mapped and registered.

    ``template_atlases`` are parcellations to carry over: from fsaverage, or from the sphere that
    ``atlas_spheres`` has for them. ``volume`` is an image of the scan, for surfaces whose files
    leave their frame in doubt. ``segmentation`` is an aparc+aseg to sample for the cortex mask and
    for any ``sampled_atlas``. With ``is_smoothwm``, the white one is recovered.
    """

    hemi: str
    white: Path
    pial: Path | None = None
    registered_sphere: Path | None = None
    thickness: Path | None = None
    sulc: Path | None = None
    cortex: Path | None = None
    atlases: dict[str, Path] = field(default_factory=dict)
    template_atlases: dict[str, Path] = field(default_factory=dict)
    volume: Path | None = None
    atlas_spheres: dict[str, Path] = field(default_factory=dict)
    segmentation: Path | None = None
    sampled_atlas: str | None = None
    is_smoothwm: bool = False


class ParcellationModel(NamedTuple):
    """A folder from train-unet, and the native measures that it takes as maps."""

    folder: Path
    maps: list[str]


@dataclass(frozen=True)
class CortexSettings:
    """``degree`` None chooses it by F test. ``template`` replaces fsaverage.

    ``fslr`` is the sphere with fsLR's vertices on fsaverage, to make the maps there too.
    """

    density: str = "41k"
    fwhm: float = 10.0
    degree: int | None = 78
    bandwidth: float = 1e-4
    template: Path | None = None
    parcellation: ParcellationModel | None = None
    pairing: str = "nearest"
    fslr: Path | None = None


class CortexSteps:
    """Adds one hemisphere to a graph, and holds its outputs by name.

    ``native``, ``resampled`` and ``smoothed`` map each measure to its file. ``grid`` holds
    all that is on the template's grid, and ``fslr`` all that is on fsLR.
    """

    def __init__(self, graph: Graph, inputs: Hemisphere, settings: CortexSettings) -> None:
        self._graph, self.inputs, self.settings = graph, inputs, settings
        self.surfaces: dict[str, Output] = {}
        self.native: dict[str, Output] = {}
        self.pictures: dict[str, Output] = {}
        self.mapping: Step | None = None
        self._template = self._add_template("template", settings.density, settings.template)
        self._add_surfaces()
        self.registration = self._add_registration()
        self.sphere = self.registration["sphere"]
        self._sampled = self._add_sampling()
        self.mask_step = self._add_mask_and_thickness()
        self.mask = self.mask_step["mask"]
        self._add_mesh_measures()
        self.fits = self._add_spharm()
        self.native |= add_size_and_folding(self._add, self._white, self.surfaces.get("pial"))
        self.parcellation = self._add_parcellation()
        self.tables = self._add_tables()
        atlases = {name: step["labels"] for name, step in self.tables.items()}
        own = NativeResults(self.sphere, self.mask, self.surfaces, self.native, atlases)
        self.grid = GridSteps(
            self._add, own, {"density": settings.density}, self._template, settings.fwhm
        )
        self.resampled_surfaces, self.resampled_mask = self.grid.surfaces, self.grid.mask
        self.resampled, self.smoothed = self.grid.resampled, self.grid.smoothed
        self.fslr = self._add_fslr(own, settings.fslr) if settings.fslr else None
        self.check = self._add_pictures()

    def _add(self, name: str, node: NodeFunction, /, **arguments: Any) -> Step:
        return self._graph.add(f"{self.inputs.hemi}_{name.replace('-', '_')}", node, **arguments)

    def _add_template(self, name: str, density: str, file: Path | None) -> Step:
        return self._add(name, template, hemi=self.inputs.hemi, density=density, file=file)

    def _add_surfaces(self) -> None:
        node, hemi = import_surface, self.inputs.hemi
        frame = {"volume": self.inputs.volume} if self.inputs.volume else {}
        self.white_step = self._add("white", node, surface=self.inputs.white, hemi=hemi, **frame)
        if self.inputs.is_smoothwm:
            self.white_step = self._add("unsmooth", unsmooth, surface=self.white_step["surface"])
        self._white = self.surfaces["white"] = self.white_step["surface"]
        if self.inputs.pial:
            step = self._add("pial", node, surface=self.inputs.pial, like=self._white, **frame)
            pial = step["surface"]
            middle = self._add("midthickness", midthickness, white=self._white, pial=pial)
            self.surfaces |= {"pial": pial, "midthickness": middle["surface"]}

    def _add_registration(self) -> Step:
        if given := self.inputs.registered_sphere:
            return self._add("sphere", import_sphere, surface=self._white, sphere=given)
        mapped = self.mapping = self._add("sphere_map", sphere_map, surface=self._white)
        return self._add(
            "sphere_register",
            sphere_register,
            surface=self._white,
            sphere=mapped["sphere"],
            hemi=self.inputs.hemi,
            template=self.settings.template,
        )

    def _add_sampling(self) -> Output | None:
        if not (image := self.inputs.segmentation):
            return None
        step = self._add(
            "sample_labels",
            sample_labels,
            image=image,
            hemi=self.inputs.hemi,
            white=self._white,
            pial=self.surfaces.get("pial"),
            atlas=SAMPLED_ATLASES.get(self.inputs.sampled_atlas or "", "either"),
        )
        return step["labels"]

    def _add_mask_and_thickness(self) -> Step:
        measured: Path | Output | None = self.inputs.thickness
        if measured is None and (pial := self.surfaces.get("pial")):
            derived = self._add("mesh_thickness", thickness, white=self._white, pial=pial)
            measured = derived["thickness"]
        self._unmasked_thickness = measured
        mask = self._add(
            "mask",
            cortex_mask,
            sphere=self.sphere,
            hemi=self.inputs.hemi,
            label=self.inputs.cortex,
            annotation=next(iter(self.inputs.atlases.values()), self._sampled),
            thickness=measured,
            no_template=self.settings.template is not None,
        )
        if measured:
            self._import_map("thickness", values=measured, mask=mask["mask"])
        return mask

    def _import_map(self, name: str, **arguments: Any) -> None:
        step = self._add(name, import_map, surface=self._white, **arguments)
        self.native[name] = step["values"]

    def _add_mesh_measures(self) -> None:
        self.native["area"] = self._add("area", area, surface=self._white)["area"]
        curved = self._add("curvature", curvature, surface=self._white)
        self.native["mean-curvature"] = curved["mean"]
        self.native["gaussian-curvature"] = curved["gaussian"]
        if not self.inputs.registered_sphere:
            self.native["sulc"] = self.registration["depth"]
        elif self.inputs.sulc:
            self._import_map("sulc", values=self.inputs.sulc, mask=self.mask, folding=True)
        else:
            self.native["sulc"] = self._add("inflate", inflate, surface=self._white)["depth"]

    def _add_spharm(self) -> dict[str, Step]:
        def fit(name: str, surface: Output, sphere: Output, degree: Any) -> Step:
            arguments = {"degree": degree, "bandwidth": self.settings.bandwidth}
            return self._add(f"spharm_{name}", spharm, surface=surface, sphere=sphere, **arguments)

        fits = {"white": fit("white", self._white, self.sphere, self.settings.degree)}
        white, degree = fits["white"]["coefficients"], fits["white"]["degree"]
        self.geometry = self._add(
            "geometry", spharm_geometry, coefficients=white, sphere=self.sphere
        )
        self.native["spharm-mean-curvature"] = self.geometry["mean"]
        self.native["spharm-gaussian-curvature"] = self.geometry["gaussian"]
        self.native["bending"] = self.geometry["bending"]
        # The template is fitted on a grid that the density asked for does not change.
        density = next(d for most, d in _FITTING_GRIDS if (self.settings.degree or 128) <= most)
        mean = self._template
        if density != self.settings.density:
            mean = self._add_template("reference", density, self.settings.template)
        self.native["dilatation"] = self._add(
            "dilatation",
            area_dilatation,
            coefficients=white,
            reference=fit("template", mean["white"], mean["sphere"], degree)["coefficients"],
            sphere=self.sphere,
        )["dilatation"]
        if pial := self.surfaces.get("pial"):
            fits["pial"] = fit("pial", pial, self.sphere, degree)
            self.native["spharm-thickness"] = self._add(
                "spharm_thickness",
                spharm_thickness,
                white=white,
                pial=fits["pial"]["coefficients"],
                sphere=self.sphere,
                pairing=self.settings.pairing,
            )["thickness"]
        return fits

    def _add_fslr(self, own: NativeResults, sphere: Path) -> GridSteps:
        def add(name: str, node: NodeFunction, /, **arguments: Any) -> Step:
            return self._add(f"fslr_{name}", node, **arguments)

        mean = add("template", template, hemi=self.inputs.hemi, target=sphere)
        return GridSteps(add, own, {"target": sphere}, mean, self.settings.fwhm)

    def _add_parcellation(self) -> Step | None:
        if not (model := self.settings.parcellation):
            return None
        if lacking := [name for name in model.maps if name not in self.native]:
            raise InputError(f"the parcellation model needs {lacking[0]}, which this scan lacks.")
        return self._add(
            PARCELLATE,
            parcellate,
            surface=self._white,
            hemi=self.inputs.hemi,
            model=MODEL_FOLDER.first(model.folder),
            sphere=self.mapping["sphere"] if self.mapping else None,
            maps=[self.native[name] for name in model.maps] or None,
            names=model.maps or None,
        )

    def _add_tables(self) -> dict[str, Step]:
        atlases: dict[str, Path | Output] = dict(self.inputs.atlases)
        if self._sampled and self.inputs.sampled_atlas:
            atlases[self.inputs.sampled_atlas] = self._sampled
        for name, labels in self.inputs.template_atlases.items():
            target = self.inputs.atlas_spheres.get(name)
            arguments = {
                "labels": labels,
                "sphere": self.sphere,
                "to_native": True,
                "target": target,
            }
            atlases[name] = self._add(f"atlas_{name}", resample_labels, **arguments)["resampled"]
        if self.parcellation:
            atlases[MODEL_ATLAS] = self.parcellation["labels"]
        measures = [name for name in self.native if name != "area"]
        folding = self._graph.steps[self.native["folding-index"].step]
        return {
            name: self._add(
                f"regions_{name}",
                regions,
                surface=self._white,
                labels=labels,
                maps=[self.native[measure] for measure in measures],
                names=[measure.replace("-", "_") for measure in measures],
                amounts=[name.replace("-", "_") for name in measures if name in AMOUNTS],
                mask=self.mask,
                thickness=self._unmasked_thickness,
                volume=self.native.get("grey-volume"),
                indices=[folding[index] for index in _INDICES],
            )
            for name, labels in atlases.items()
        }

    def _add_pictures(self) -> Step:
        def draw(name: str, surface: Output, **arguments: Any) -> None:
            step = self._add(f"picture_{name}", picture, surface=surface, **arguments)
            self.pictures[name] = step["picture"]

        if values := self.native.get("thickness"):
            surface = self.surfaces.get("pial", self._white)
            draw("thickness", surface, values=values, legend="Thickness (mm)", limit=5.0)
        draw(
            "curvature",
            self.fits["white"]["smoothed"],
            values=self.geometry["mean"],
            mask=self.mask,
            legend="Mean curvature (1/mm); convex is positive",
            signed=True,
            limit=0.4,
        )
        if atlas := next((name for name in self.tables if name != MODEL_ATLAS), None):
            draw("regions", self._white, labels=self.tables[atlas]["labels"])
        if found := self.parcellation:
            draw("parcellation", self._white, labels=found["labels"])
            confidence = found["confidence"]
            draw("confidence", self._white, values=confidence, legend="Probability", limit=1.0)
        check = self._add(
            "registration_check",
            registration_check,
            depth=self.resampled["sulc"],
            template_depth=self._template["depth"],
            inflated=self._template["inflated"],
        )
        self.pictures["registration"] = check["picture"]
        return check
