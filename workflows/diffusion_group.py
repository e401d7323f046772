"""The diffusion group graph: from the scans' images to tangent scores, a test and its pictures."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from morphosphere.interfaces.nodes.odf_align import odf_align
from morphosphere.interfaces.nodes.odf_effect import odf_effect
from morphosphere.interfaces.nodes.odf_regions import odf_regions
from morphosphere.interfaces.nodes.slice_picture import slice_picture
from morphosphere.studies.glm.results import ALPHA
from morphosphere.workflows.graph import Graph
from morphosphere.workflows.group import ModelSteps, Outcome


class FieldGroupSteps:
    """``fields``, ``model`` and ``effect`` go to ``odf_align``, ``glm`` and ``odf_effect``."""

    def __init__(
        self,
        graph: Graph,
        table: Path,
        fields: Mapping[str, Any],
        model: Mapping[str, Any],
        outcome: Outcome,
        effect: Mapping[str, Any],
    ) -> None:
        self.aligned = aligned = graph.add("align", odf_align, table=table, **fields)
        self.model = ModelSteps(
            graph, outcome, table=aligned["scores"], mask=aligned["mask"], **model
        )
        test, letter = self.model.test, "t" if outcome.is_signed else "F"
        shared = {"background": aligned["template"], "values": test["statistic"]}
        drawings: dict[str, dict[str, Any]] = {
            "significant": {
                "p_values": test["p_corrected"],
                "legend": f"{letter}, where corrected p ≤ {ALPHA}",
            },
            letter.lower(): {"legend": letter},
        }
        self.pictures = {
            key: graph.add(
                f"picture_{key}", slice_picture, signed=outcome.is_signed, **shared, **arguments
            )["picture"]
            for key, arguments in drawings.items()
        }
        self.effect = None
        if fields["kind"] in ("odf", "tensor"):
            maps = {"effect": test["effect"], "statistic": test["statistic"], **effect}
            maps["template"] = aligned["template"]
            self.effect = graph.add("effect", odf_effect, modes=aligned["modes"], **maps)
            self.pictures["glyphs"] = self.effect["picture"]


class RegionGroupSteps:
    """``regions`` and ``model`` go to ``odf_regions`` and ``glm``."""

    def __init__(
        self,
        graph: Graph,
        table: Path,
        regions: Mapping[str, Any],
        model: Mapping[str, Any],
        outcome: Outcome,
    ) -> None:
        self.aligned = aligned = graph.add("align", odf_regions, table=table, **regions)
        self.model = ModelSteps(graph, outcome, table=aligned["scans"], columns=["mean"], **model)
