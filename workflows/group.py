"""The cortical group graph: one test over the template's hemispheres, and its pictures."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from morphosphere.interfaces.arguments import ALPHA
from morphosphere.interfaces.nodes.glm import glm
from morphosphere.interfaces.nodes.picture import picture
from morphosphere.interfaces.nodes.template import template
from morphosphere.workflows.graph import Graph, Output, Step


class ResultSteps:
    """One mesh's maps from a test, whose outputs for it have an ``ending``, and their pictures."""

    def __init__(
        self, graph: Graph, test: Step, name: str, ending: str, units: str, **scene: Output
    ) -> None:
        self.maps = maps = {
            key: test[key + ending] for key in ("t", "p_fwe", "effect", "tested", "coverage")
        }
        t_scale = {"values": maps["t"], "limit": test["largest_t"]}
        drawings: dict[str, dict[str, Any]] = {
            "significant": {
                **t_scale,
                "p_values": maps["p_fwe"],
                "legend": f"t, where p(FWE) <= {ALPHA}",
            },
            "t": {**t_scale, "legend": "t"},
            "effect": {
                "values": maps["effect"],
                "limit": test["largest_effect"],
                "legend": f"Effect ({units})",
            },
        }
        shared = {"signed": True, "mask": maps["tested"], **scene}
        self.pictures = {
            key: graph.add(f"{name}_picture_{key}", picture, **shared, **arguments)["picture"]
            for key, arguments in drawings.items()
        }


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
        units: str,
    ) -> None:
        meshes = {
            hemi: graph.add(f"{hemi}_template", template, hemi=hemi, density=density, file=file)
            for hemi, file in templates.items()
        }
        endings = dict(zip(meshes, ("", "_right"), strict=False))
        surfaces = {f"mesh{endings[hemi]}": step["white"] for hemi, step in meshes.items()}
        self.test = graph.add("glm", glm, **model, **surfaces)
        self.results = {
            hemi: ResultSteps(
                graph,
                self.test,
                hemi,
                endings[hemi],
                units,
                surface=mesh["inflated"],
                shading=mesh["depth"],
            )
            for hemi, mesh in meshes.items()
        }
