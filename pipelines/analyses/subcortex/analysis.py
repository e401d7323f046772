"""The subcortical analysis, and what it costs as measured on one core."""

import math
from pathlib import Path

from morphosphere.io.images import read_header
from morphosphere.pipelines.analyses.analysis import Analysis, ModelSize, Use
from morphosphere.pipelines.analyses.subcortex.anatomy import LABELLER, as_processed
from morphosphere.pipelines.analyses.subcortex.job import subcortex_job
from morphosphere.pipelines.analyses.subcortex.label_maps import LabelMaps
from morphosphere.pipelines.analyses.subcortex.options import MEASURES, SubcortexOptions
from morphosphere.pipelines.analyses.subcortex.quality import QUALITY
from morphosphere.pipelines.analyses.subcortex.scenes import subject_shapes_scene
from morphosphere.pipelines.analyses.subcortex.source import subcortex_plan
from morphosphere.pipelines.analyses.subcortex.tables import subcortex_tables
from morphosphere.pipelines.options.declaration import Choice


def _scan_use(scan: LabelMaps, options: SubcortexOptions) -> Use:
    voxels, structures = max(map(_values, scan.label_maps or scan.images)), len(scan.structures)
    seconds = 2 + structures * (0.3 * max(1, options.shape_degree / 24) ** 2 + 4e-9 * voxels)
    if runs := len(scan.images):
        seconds += (runs > 1) * runs * (runs + 4e-7 * voxels)
        if options.segmentation_model:
            return Use(seconds + 60, 1000 + 4e-6 * voxels * (structures + 10))
        return Use(seconds + 10, 700 + 2e-5 * voxels * runs)
    return Use(seconds, 300 + 1.2e-5 * voxels)


def _product_bytes(scan: LabelMaps, options: SubcortexOptions, name: str) -> float:
    if name.endswith(".npz"):
        return 24 * (options.shape_degree + 1) ** 2
    if name.endswith("_T1w.nii.gz"):
        return 3.5 * max(map(_values, scan.images))
    return 7e4 if name.endswith(".surf.gii") else 1e6 * name.endswith(".nii.gz")


def _model_size(scan: LabelMaps, options: SubcortexOptions) -> ModelSize:
    """The alignment holds one structure at a time, and the modes all of them."""
    count, size = max(1, len(scan.structures)), max(1, options.shape_degree / 24) ** 2
    if set(options.measure) & set(MEASURES) == {"volume"}:
        return ModelSize(count, 0.08 * count, 500, 0.1 * size)
    return ModelSize(3 * 2562 * count, 0.2 * count * size, 500, (0.15 + 0.03 * count) * size)


def _values(image: Path) -> int:
    header = read_header(image, channels=True)
    return math.prod(header.grid) * header.channels


ANALYSIS = Analysis(
    name="subcortex",
    title="Subcortex",
    place="subcortex",
    plan=subcortex_plan,
    job=subcortex_job,
    quality=QUALITY,
    scan_use=_scan_use,
    model_size=_model_size,
    product_bytes=_product_bytes,
    own_choices=(
        LABELLER,
        Choice(
            "LabelMap",
            "Label map",
            "one kind of file, chosen by --bids-filter-file",
            of_source=True,
        ),
        Choice("Labels", "Labels", "the same --structures and lookup table", of_source=True),
    ),
    scene=subject_shapes_scene,
    as_processed=as_processed,
    tables=subcortex_tables,
)
