"""Its inputs, graph, products, quality checks and cost."""

from morphosphere.interfaces.nodes.smooth import smooth
from morphosphere.pipelines.analyses.analysis import Analysis, ModelSize, Use
from morphosphere.pipelines.analyses.quality import Column, Fault, Quality, one_by_one
from morphosphere.pipelines.analyses.scan_jobs import anat_product, scan_job
from morphosphere.pipelines.bids.candidates import Candidate
from morphosphere.pipelines.bids.folders import data_folders, files_ending
from morphosphere.pipelines.bids.names import parse_name
from morphosphere.pipelines.bids.plan import Plan
from morphosphere.stats.people import Visit
from morphosphere.workflows.graph import Graph

_HOLES = Column("holes", "Vertices without a value", 0, "high")


class GlowPlan(Plan):
    inputs, sought = "glow maps", "*_glow.shape.gii"

    def sources(self, subject):
        return [list(_in_root(root, subject)) for root in self.roots]


def _in_root(root, subject):
    for folder in data_folders(root, subject, "anat"):
        for path in files_ending(folder, "_glow.shape.gii"):
            entities = parse_name(path.name)[0]
            yield Candidate(Visit(subject, entities.get("ses", "")), root, path, entities)


def _job(candidate, options):
    graph, ball, scan = Graph(), options.bids_dir / "ball.surf.gii", candidate.scan
    step = graph.add("blur", smooth, surface=ball, values=candidate.origin, fwhm=options.toy_fwhm)
    product = anat_product(
        scan, step["smoothed"], "glow.shape.gii", {"Units": "lux"}, desc="blurred"
    )
    entry = {"File": product.path.as_posix(), "Processing": {"ToyFWHM": options.toy_fwhm}}
    return scan_job(candidate, options, graph, [product], {"ball": {"glow": entry}})


def _holes(status):
    return status["Results"]["blur"]["vertices_left_out"]


ANALYSIS = Analysis(
    name="toy",
    title="Glowing balls",
    place="ball",
    plan=GlowPlan,
    job=_job,
    quality=Quality(
        readings=lambda status: [(_HOLES, _holes(status))],
        warnings=lambda status: [],
        faults=one_by_one(lambda status: [Fault("holes", "has holes")] if _holes(status) else []),
    ),
    scan_use=lambda candidate, options: Use(seconds=600, megabytes=5000),
    model_size=lambda candidate, options: ModelSize(values=642),
)
