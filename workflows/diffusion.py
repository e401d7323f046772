"""The diffusion graph: from a scan to its ODFs, maps and pictures."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from morphosphere.interfaces.nodes.odf import odf
from morphosphere.interfaces.nodes.odf_picture import odf_picture
from morphosphere.workflows.graph import Graph


@dataclass(frozen=True)
class Series:
    """One diffusion image, with either ``bval`` and ``bvec`` or ``grad``."""

    dwi: Path
    bval: Path | None = None
    bvec: Path | None = None
    grad: Path | None = None
    mask: Path | None = None
    entities: dict[str, str] = field(default_factory=dict)


class OdfSteps:
    """Adds one series to a graph. ``settings`` are further arguments of ``odf``."""

    def __init__(
        self, graph: Graph, name: str, series: Series, settings: Mapping[str, Any]
    ) -> None:
        files = {key: getattr(series, key) for key in ("dwi", "bval", "bvec", "grad", "mask")}
        self.fit = fit = graph.add(f"{name}_odf", odf, **files, **settings)
        drawn = fit["odf" if settings.get("model", "csa") == "csa" else "fod"]
        self.pictures = graph.add(f"{name}_picture", odf_picture, odf=drawn, tensor=fit["tensor"])
