"""One scan's subcortical job: its graph, and the name and sidecar of each product."""

import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from morphosphere.core.errors import InputError, some_of
from morphosphere.pipelines.analyses.global_files import add_globals
from morphosphere.pipelines.analyses.scan_jobs import (
    SCANNER_FRAME,
    anat_product,
    figure_product,
    scan_job,
)
from morphosphere.pipelines.analyses.subcortex.anatomy import BUILT_IN, LABELLER
from morphosphere.pipelines.analyses.subcortex.label_maps import LabelMaps
from morphosphere.pipelines.analyses.subcortex.options import SubcortexOptions
from morphosphere.pipelines.analyses.subcortex.structures import as_numbered
from morphosphere.pipelines.store.publishing import Job, ProductFile
from morphosphere.pipelines.store.status import MapEntry
from morphosphere.stats.people import Visit
from morphosphere.studies.segmentation.label_images import label_map
from morphosphere.workflows.graph import Graph
from morphosphere.workflows.segmentation import SegmentationSteps
from morphosphere.workflows.subcortex import LabelUnion, Structure, SubcortexSteps

_MODEL_LABELLED = "probabilities from the T1w image"
_TABLE = {
    "Description": "Size and spectrum of each structure's SPHARM surface.",
    "volume_mm3": {"Description": "Enclosed volume.", "Units": "mm^3"},
    "area_mm2": {"Description": "Surface area.", "Units": "mm^2"},
    "power_1": {
        "Description": "Mean square of degree 1, and so on; free of pose.",
        "Units": "mm^2",
    },
}


def subcortex_job(candidate: LabelMaps, options: SubcortexOptions) -> Job:
    """One graph for all structures, which first labels the images if there are no label maps."""
    scan, graph = candidate.scan, Graph()
    notes: list[str] = []
    structures: Mapping[str, LabelUnion]
    statistics, labeller = candidate.statistics, {}
    if candidate.images:
        model = options.segmentation_model
        labelling = SegmentationSteps(graph, candidate.images, model, both_sides=options.both_sides)
        structures = labelling.structures({n: s.numbers for n, s in candidate.structures.items()})
        products, probabilities = _label_products(scan, labelling), labelling.probabilities
        if not model:
            statistics, labeller = labelling.statistics, {LABELLER.key: BUILT_IN}
    else:
        (structures, notes), products, probabilities = _present(candidate, options), [], None
    fitting: dict[str, Any] = {"degree": options.shape_degree, "bandwidth": options.shape_bandwidth}
    steps = SubcortexSteps(
        graph, structures, probabilities, max_change=options.max_change, **fitting
    )

    product = partial(anat_product, scan)
    products += [
        product(steps.summary["table"], "morph.tsv", _TABLE, desc="subcortex"),
        figure_product(scan, steps.summary["picture"], desc="structures"),
    ]
    if statistics:
        products.append(add_globals(graph, candidate, **statistics))
    maps: dict[str, dict[str, MapEntry]] = {}
    for name in structures:
        image, numbers = candidate.structures[name].image, structures[name][1]
        choices = {
            **labeller,
            "Reconstruction": candidate.program,
            "FreeSurferStream": candidate.stream,
            "LabelMap": _MODEL_LABELLED if candidate.images else _kind(image),
            "Labels": "+".join(map(str, numbers)),
            "ShapeDegree": options.shape_degree,
            "ShapeBandwidth": options.shape_bandwidth,
        }
        about = {
            "Description": f"Boundary of {name}.",
            "Labels": choices["Labels"],
            **SCANNER_FRAME,
        }
        fit, fitted = (
            steps.fits[name],
            about | choices | {"Description": f"Weighted SPHARM of {name}."},
        )
        products += [
            product(steps.meshes[name]["surface"], "boundary.surf.gii", about, label=name),
            product(fit["smoothed"], "boundary.surf.gii", fitted, label=name, desc="spharm"),
            coefficients := product(fit["coefficients"], "spharm.npz", fitted, label=name),
        ]
        maps[name] = {"shape": {"File": coefficients.path.as_posix(), "Processing": choices}}
    source = next(iter(candidate.label_maps), None)
    return scan_job(candidate, options, graph, products, maps, source=source, notes=notes)


def _kind(label_map: Path) -> str:
    return re.sub(r"(sub|ses|run|acq|rec|hemi)-[^_]+_", "", label_map.name).partition(".nii")[0]


def _label_products(scan: Visit, steps: SegmentationSteps) -> list[ProductFile]:
    product, step = partial(anat_product, scan, desc="model"), steps.segment
    chances = "Probability of the background, then of each label in the order of the dseg.tsv."
    about = {"Description": "The runs' average, in their mean pose.", "SkullStripped": False}
    average = steps.average and product(steps.average["average"], "T1w.nii.gz", about, desc="mean")
    return [
        *([average] if average else []),
        product(step["labels"], "dseg.nii.gz", {"Description": "The most probable label."}),
        product(step["lookup"], "dseg.tsv", None),
        product(step["probabilities"], "probseg.nii.gz", {"Description": chances}),
        figure_product(scan, step["picture"], desc="segmentation"),
    ]


def _present(
    candidate: LabelMaps, options: SubcortexOptions
) -> tuple[dict[str, Structure], list[str]]:
    """A default structure that the image lacks is noted; one that was asked for is an error."""
    images = dict.fromkeys(structure.image for structure in candidate.structures.values())
    labels = {image: label_map(image).labels for image in images}
    numbered = {
        name: as_numbered(structure, labels[structure.image])
        for name, structure in candidate.structures.items()
    }
    if options.structures:
        return numbered, []
    present = {
        name: structure
        for name, structure in numbered.items()
        if any((labels[structure.image] == number).any() for number in structure.numbers)
    }
    if not present:
        raise InputError(
            f"{some_of(candidate.label_maps)} holds none of {some_of(candidate.structures)}."
        )
    absent = [name for name in candidate.structures if name not in present]
    return present, [f"The label map has no {some_of(absent)}."] if absent else []
