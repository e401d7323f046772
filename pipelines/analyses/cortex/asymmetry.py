"""Left-right asymmetry as a measure: a scan's products, and what a model of it needs."""

from collections.abc import Sequence

from morphosphere.core.errors import InputError
from morphosphere.pipelines.analyses.cortex.options import ASYMMETRY, MEASURES, CortexOptions
from morphosphere.pipelines.analyses.scan_jobs import anat_product
from morphosphere.pipelines.bids.names import as_label
from morphosphere.pipelines.options.declaration import NEVER_NEGATIVE
from morphosphere.pipelines.store.publishing import ProductFile
from morphosphere.pipelines.store.status import MapEntry, Status
from morphosphere.stats.people import Visit
from morphosphere.workflows.asymmetry import AsymmetrySteps
from morphosphere.workflows.cortex import CortexSteps
from morphosphere.workflows.graph import Graph


def add_asymmetry(
    graph: Graph,
    scan: Visit,
    sides: Sequence[CortexSteps],
    maps: dict[str, dict[str, MapEntry]],
    asked: Sequence[str],
) -> list[ProductFile]:
    """For each asked measure that both hemispheres have. It enters the left one's ``maps``."""
    names = [name for name in MEASURES if name in asked]
    names = [name for name in names if sum(name in side.native for side in sides) == 2]
    if not names:
        return []
    left, right = sorted(sides, key=lambda side: side.inputs.hemi)
    relative = {name: MEASURES[name].sign == NEVER_NEGATIVE for name in names}
    steps, products = AsymmetrySteps(graph, left, right, relative), []
    for hemi, sphere in steps.spheres.items():
        about = {"Description": "Sphere on the mean of both templates; a right one is mirrored."}
        where = {"hemi": hemi, "desc": "symmetric"}
        products.append(anat_product(scan, sphere, "sphere.surf.gii", about, **where))
    settings = left.settings
    grid = {"space": "study" if settings.template else "fsaverage", "den": settings.density}
    for name, output in steps.maps.items():
        measure, choices = MEASURES[name + ASYMMETRY], maps["L"][name]["Processing"]
        _require_alike(name, maps["L"][name], maps["R"][name])
        choices = choices | {"SmoothingSurface": "template's white"}
        about = {"Description": measure.description, "Units": measure.units, "Sign": measure.sign}
        where = {"hemi": "L", "desc": as_label(measure.desc), **grid}
        product = anat_product(
            scan, output, f"{measure.suffix}.shape.gii", about | choices, **where
        )
        maps["L"][name + ASYMMETRY] = {"File": product.path.as_posix(), "Processing": choices}
        products.append(product)
    return products


def _require_alike(name: str, left: MapEntry, right: MapEntry) -> None:
    for key in ("WhiteSurface", *MEASURES[name].depends_on):
        if (own := left["Processing"][key]) != (other := right["Processing"][key]):
            raise InputError(
                f"{key} is {own} on the left but {other} on the right, which would pass for "
                f"asymmetry of {name}. Give both hemispheres the same files and options."
            )


def asked_asymmetries(options: CortexOptions) -> list[str]:
    """Those among the measures of the group level."""
    return [name for name in options.measure if name.endswith(ASYMMETRY)]


def require_asymmetries(statuses: Sequence[Status], options: CortexOptions) -> None:
    """Refuse a model of asymmetry that is not at fsaverage's vertices, or that no scan has."""
    for name in asked_asymmetries(options):
        if (options.regions and not options.volume_atlas) or options.model_space == "fsLR":
            raise InputError(
                f"{name} is tested at the left template's vertices. Leave out --regions, and "
                "give --model-space fsaverage."
            )
        if statuses and not any(name in status["Maps"].get("L", ()) for status in statuses):
            raise InputError(
                f"no scan has a map of {name}. Run the participant level with --asymmetry "
                f"{name.removesuffix(ASYMMETRY)}, on scans that have it in both hemispheres."
            )
