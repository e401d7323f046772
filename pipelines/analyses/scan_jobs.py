"""What the job of a scan has, whatever its analysis."""

from pathlib import Path

from morphosphere.io.digests import digest_of
from morphosphere.pipelines.bids.candidates import Candidate
from morphosphere.pipelines.bids.names import as_label
from morphosphere.pipelines.options.common import Options
from morphosphere.pipelines.store.derivatives import Unit
from morphosphere.pipelines.store.dropped_inputs import request_digest
from morphosphere.pipelines.store.provenance.bep028 import SourceNames
from morphosphere.pipelines.store.publishing import Job, ProductFile
from morphosphere.pipelines.store.status import Facts, MapEntry
from morphosphere.workflows.graph import Graph

SCANNER_FRAME = {"CoordinateSystem": "Scanner RAS", "Units": "mm"}


def dataset_links(options: Options, roots: list[Path]) -> dict[str, Path]:
    """A name for the dataset, and for each source folder outside it."""
    links = {"raw": options.bids_dir}
    for root in roots:
        if not root.is_relative_to(options.bids_dir):
            links[f"{as_label(root.name)}-{digest_of(str(root))[:6]}"] = root
    return links


def scan_job(
    candidate: Candidate,
    options: Options,
    graph: Graph,
    products: list[ProductFile],
    *,
    source: Path,
    notes: list[str],
    maps: dict[str, dict[str, MapEntry]],
) -> Job:
    """``maps`` tells the group level each part's files and how they were processed."""
    sources = SourceNames(dataset_links(options, [candidate.root]))
    facts: Facts = {
        "Source": sources.uri(source),
        "SourceRoot": sources.uri(candidate.root),
        "Notes": notes,
        "Maps": maps,
    }
    unit = Unit(options.out_dir, candidate.label)
    return Job(unit, graph, products, sources, facts, request_digest(candidate, options))
