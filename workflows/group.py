"""The group graph: one test over the template's hemispheres, and its pictures."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from morphosphere.interfaces.nodes.glm import glm
from morphosphere.interfaces.nodes.picture import picture
from morphosphere.interfaces.nodes.template import template
from morphosphere.workflows.graph import Graph, Output


class GroupSteps:
    """Adds the test to a graph. ``model`` holds the arguments of ``glm`` other than its meshes.

    ``templates`` has one or two hemispheres, each with a template file or None for fsaverage.
    """

    def __init__(
        self,
        graph: Graph,
        templates: Mapping[str, Path | None],
        density: str,
        model: Mapping[str, Any],
        effect_legend: str,
    ) -> None:
        meshes = {
            hemi: graph.add(f"{hemi}_template", template, hemi=hemi, density=density, file=file)
            for hemi, file in templates.items()
        }
        endings = dict(zip(meshes, ("", "_right"), strict=False))
        surfaces = {f"mesh{endings[hemi]}": step["white"] for hemi, step in meshes.items()}
        self.test = test = graph.add("glm", glm, **model, **surfaces)
        self.maps: dict[str, dict[str, Output]] = {}
        self.pictures: dict[str, dict[str, Output]] = {}
        for hemi, mesh in meshes.items():
            maps = {
                name: test[name + endings[hemi]]
                for name in ("t", "p_fwe", "effect", "tested", "coverage")
            }
            t_scale = {"values": maps["t"], "limit": test["largest_t"]}
            drawings: dict[str, dict[str, Any]] = {
                "significant": {
                    **t_scale,
                    "p_values": maps["p_fwe"],
                    "legend": "t, where p(FWE) <= 0.05",
                },
                "t": {**t_scale, "legend": "t"},
                "effect": {
                    "values": maps["effect"],
                    "limit": test["largest_effect"],
                    "legend": effect_legend,
                },
            }
            shared = {"surface": mesh["inflated"], "shading": mesh["depth"], "mask": maps["tested"]}
            self.maps[hemi] = maps
            self.pictures[hemi] = {
                name: graph.add(
                    f"{hemi}_picture_{name}", picture, signed=True, **shared, **arguments
                )["picture"]
                for name, arguments in drawings.items()
            }
