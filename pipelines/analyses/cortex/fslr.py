"""What scans and models on fsLR share: TemplateFlow's files, and CIFTI twins of their maps."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from morphosphere.core.errors import InputError
from morphosphere.interfaces.nodes.export_cifti import export_cifti
from morphosphere.io import templateflow
from morphosphere.io.surface_names import FSLR
from morphosphere.pipelines.analyses.cortex.options import CortexOptions
from morphosphere.pipelines.bids.names import parse_name
from morphosphere.pipelines.store.publishing import ProductFile
from morphosphere.workflows.graph import Graph

FSLR_GRID = {"space": FSLR, "den": templateflow.FSLR_DENSITY}
_MAP = re.compile(r"\.(shape|func)\.gii$")


class FslrFiles(NamedTuple):
    """A hemisphere's vertices at their places on fsaverage, and those that CIFTI files hold."""

    sphere: Path
    cortex: Path


def fslr_files(options: CortexOptions, hemi: str) -> FslrFiles:
    """Refuses if they cannot be had, or do not apply."""
    if options.template:
        raise InputError("fsLR is reached through fsaverage, so it cannot go with --template.")
    return FslrFiles(templateflow.fslr_sphere().file(hemi), templateflow.fslr_cortex().file(hemi))


def on_fslr(measure: str) -> str:
    """The key of a measure's map on fsLR among a scan's ``Maps``."""
    return f"{measure} on {FSLR}"


def cifti_twins(graph: Graph, products: Sequence[ProductFile]) -> list[ProductFile]:
    """Add a dscalar of both hemispheres for each map on fsLR."""
    pairs: dict[Path, dict[str, ProductFile]] = {}
    for product in products:
        entities = parse_name(name := product.path.name)[0]
        if entities.get("space") == FSLR and _MAP.search(name):
            joint = _MAP.sub(".dscalar.nii", name.replace(f"_hemi-{entities['hemi']}", ""))
            pairs.setdefault(product.path.with_name(joint), {})[entities["hemi"]] = product
    twins, masks = [], dict[str, Path]()
    for path, sides in pairs.items():
        masks |= {h: templateflow.fslr_cortex().file(h) for h in sides if h not in masks}
        title = path.name.partition(f"den-{FSLR_GRID['den']}_")[2].removesuffix(".dscalar.nii")
        step = graph.add(
            f"cifti_{title.replace('-', '_')}",
            export_cifti,
            maps=[product.output for product in sides.values()],
            masks=[masks[hemi] for hemi in sides],
            name=title,
        )
        twins.append(replace(next(iter(sides.values())), output=step["dscalar"], path=path))
    return twins
