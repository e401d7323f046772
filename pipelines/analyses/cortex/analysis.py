"""The cortical analysis, and what it costs as measured on one core."""

from morphosphere.io.surfaces import vertex_count
from morphosphere.pipelines.analyses.analysis import Analysis, ModelSize, Use
from morphosphere.pipelines.analyses.cortex.inputs import SurfacePlan
from morphosphere.pipelines.analyses.cortex.job import cortex_job
from morphosphere.pipelines.analyses.cortex.options import DEFAULT_DEGREE, CortexOptions
from morphosphere.pipelines.analyses.cortex.quality import QUALITY
from morphosphere.pipelines.analyses.cortex.scenes import subject_cortex_scene
from morphosphere.pipelines.analyses.cortex.surfaces import Surfaces
from morphosphere.pipelines.analyses.cortex.tables import cortex_tables
from morphosphere.pipelines.analyses.global_files import CORTEX_MASK
from morphosphere.pipelines.bids.names import parse_name
from morphosphere.pipelines.options.declaration import Choice

_GRID_VERTICES = {"10k": 10_242, "41k": 40_962, "164k": 163_842}
_TYPICAL_VERTICES = 160_000
_BYTES_A_VERTEX = {"surf.gii": 27, "shape.gii": 5.4, "label.gii": 0.3, "npz": 1}


def _scan_use(scan: Surfaces, options: CortexOptions) -> Use:
    degree = 128 if options.degree == "auto" else int(options.degree or DEFAULT_DEGREE)
    # The harmonics are evaluated on the finest grid from this degree on.
    grid = _GRID_VERTICES["164k" if degree >= 128 else options.density]
    grid += _GRID_VERTICES["41k"] * ("fsLR" in options.output_spaces)
    seconds, megabytes = 0.0, 0.0
    for side in scan.hemispheres:
        vertices = vertex_count(side.white) or _TYPICAL_VERTICES
        mapping = 0 if side.registered_sphere else 3e-5 * vertices
        if options.asymmetry:
            mapping += (2.5e-5 + 3e-6 * len(options.asymmetry)) * vertices
        seconds += 4e-5 * vertices * max(1, degree / DEFAULT_DEGREE) + 5e-5 * grid + mapping
        megabytes = max(megabytes, 300 + 3e-3 * (vertices + grid))
    if options.parcellation_model:
        return Use(seconds + 60, megabytes + 1200)
    return Use(seconds, megabytes)


def _product_bytes(scan: Surfaces, options: CortexOptions, name: str) -> float:
    entities, ending = parse_name(name)
    if "den" in entities:
        vertices = 1000 * int(entities["den"].removesuffix("k"))
    else:
        vertices = vertex_count(scan.hemispheres[0].white) or _TYPICAL_VERTICES
    return vertices * _BYTES_A_VERTEX.get(ending.partition(".")[2], 0)


ANALYSIS = Analysis(
    name="cortex",
    title="Cortex",
    place="cortex",
    plan=SurfacePlan,
    job=cortex_job,
    quality=QUALITY,
    scan_use=_scan_use,
    model_size=lambda scan, options: ModelSize(2 * _GRID_VERTICES[options.density]),
    product_bytes=_product_bytes,
    own_choices=(
        Choice("Template", "Template", "the same --template"),
        Choice("Space", "Space", "the same --output-spaces"),
        Choice("WhiteSurface", "Inner surface", "white surfaces of one kind"),
        Choice("SmoothingSurface", "Smoothed on", "a pial surface, or leave out those without"),
        Choice(CORTEX_MASK, "Cortex told from the medial wall by", "the same kinds of file"),
        Choice("DepthSource", "Sulcal depth from", "--remap"),
    ),
    scene=subject_cortex_scene,
    tables=cortex_tables,
)
