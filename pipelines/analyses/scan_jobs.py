"""What the job of a scan has, whatever its analysis."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from morphosphere.io.digests import digest_of
from morphosphere.pipelines.bids.candidates import Candidate
from morphosphere.pipelines.bids.names import as_label, file_name, folder_of
from morphosphere.pipelines.options.common import Options
from morphosphere.pipelines.store.derivatives import Unit
from morphosphere.pipelines.store.dropped_inputs import request_digest
from morphosphere.pipelines.store.levels import level_for, minimal_job
from morphosphere.pipelines.store.provenance.bep028 import SourceNames
from morphosphere.pipelines.store.publishing import Job, ProductFile
from morphosphere.pipelines.store.status import Facts, MapEntry
from morphosphere.stats.people import Visit
from morphosphere.workflows.graph import Graph
from morphosphere.workflows.steps import Output

SCANNER_FRAME = {"CoordinateSystem": "Scanner RAS", "Units": "mm"}


def dataset_links(options: Options, roots: list[Path]) -> dict[str, Path]:
    """A name for the dataset, and for each source folder outside it."""
    links = {"raw": options.bids_dir}
    for root in roots:
        if not root.is_relative_to(options.bids_dir):
            links[f"{as_label(root.name)}-{digest_of(str(root))[:6]}"] = root
    return links


def anat_product(
    scan: Visit, output: Output, ending: str, sidecar: dict[str, Any] | None, **entities: str
) -> ProductFile:
    """A file in the scan's ``anat`` folder."""
    name = file_name(ending, sub=scan.person, ses=scan.session, **entities)
    return ProductFile(output, folder_of(scan) / "anat" / name, sidecar)


def figure_product(scan: Visit, output: Output, **entities: str) -> ProductFile:
    """A picture for the report. Those of all of a subject's sessions share one folder."""
    name = file_name("figure.png", sub=scan.person, ses=scan.session, **entities)
    return ProductFile(output, Path(f"sub-{scan.person}", "figures", name))


def scan_job(
    candidate: Candidate,
    options: Options,
    graph: Graph,
    products: list[ProductFile],
    maps: dict[str, dict[str, MapEntry]],
    *,
    source: Path | None = None,
    notes: Sequence[str] = (),
) -> Job:
    """``maps`` tells the group level each part's files and how they were processed.

    ``source`` stands in for the candidate's origin, and ``notes`` add to its own.
    """
    sources = SourceNames(dataset_links(options, [candidate.root]))
    facts: Facts = {
        "Source": sources.uri(source or candidate.origin),
        "SourceRoot": sources.uri(candidate.root),
        "Notes": [*candidate.notes, *notes],
        "Maps": maps,
    }
    unit = Unit(options.out_dir, candidate.label)
    job = Job(unit, graph, products, sources, facts, request_digest(candidate, options))
    return minimal_job(job) if level_for(unit, options) == "minimal" else job
