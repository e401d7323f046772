"""The parts of a group graph: a test with its plots, a mesh's maps, and the cortex's meshes."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

from morphosphere.core.sides import SIDES
from morphosphere.interfaces.nodes.glm import glm
from morphosphere.interfaces.nodes.group_atlas import group_atlas
from morphosphere.interfaces.nodes.plot_clusters import plot_clusters
from morphosphere.interfaces.nodes.plot_regions import plot_regions
from morphosphere.interfaces.nodes.plot_surfaces import plot_surfaces
from morphosphere.interfaces.nodes.template import template
from morphosphere.studies.design.enrolment import ELAPSED
from morphosphere.studies.glm.results import ALPHA
from morphosphere.workflows.graph import Graph
from morphosphere.workflows.steps import Output, Step

_MAPS = ("p_fwe", "p_fdr", "p_uncorrected", "tested", "coverage", "counts")
_TABLES = ("design", "peaks", "values", "model", "resamples")
_EFFECTS = tuple(name + end for name in ("effect", "effect_size") for end in ("", "_low", "_high"))


class Outcome(NamedTuple):
    """What a graph must know of a test before it runs. A signed one has t, and the others F.

    ``units`` are the effect's. The legends name the modelled values and, if anyone has several
    scans, each scan's. ``size`` names the effect size.
    """

    units: str
    legend: str = "Value"
    visit_legend: str | None = None
    is_signed: bool = True
    size: str = "effect size"

    @classmethod
    def of(
        cls,
        name: str,
        units: str,
        *,
        change: str | None,
        time_unit: str,
        slopes: Sequence[str],
        is_vector: bool,
        has_visits: bool,
        is_signed: bool,
        size: str,
    ) -> Self:
        """For a measure of this name and these units. The effect is per unit of the ``slopes``."""
        kind, modelled = {
            None: (name, units),
            "difference": (f"change in {name}", units),
            "rate": (f"rate of {name}", f"{units} per {time_unit}"),
        }.get(change, (f"relative rate of {name}", f"fraction per {time_unit}"))
        along = ", along the effect" if is_vector else ""
        steps = [time_unit if slope == ELAPSED else f"unit of {slope}" for slope in slopes]
        visits = f"{name}{along} ({units})" if has_visits else None
        legend = f"{kind}{along} ({modelled})"
        return cls(" per ".join([modelled, *steps]), legend, visits, is_signed, size)

    @property
    def effect_legend(self) -> str:
        """Names the effect, with its units."""
        return f"Effect on {self.legend.rpartition(' (')[0]} ({self.units})"


def map_drawings(
    test: Step | Mapping[str, Any], outcome: Outcome, endings: Sequence[str], *, apart: bool = False
) -> dict[str, dict[str, Any]]:
    """Each figure's arguments for ``plot_surfaces``, from a step of ``glm`` or its results."""
    signed = outcome.is_signed

    def of_each(name: str) -> list[Any]:
        return [test[name + ending] for ending in endings]

    letter, effect = ("t", "effect") if signed else ("F", "effect_size")
    statistic = {"values": of_each("statistic"), "limit": test["largest_statistic"]}
    drawings: dict[str, dict[str, Any]] = {
        "significant": {
            **statistic,
            "p_values": of_each("p_corrected"),
            "legend": f"{letter}, where corrected p ≤ {ALPHA}",
        },
        letter.lower(): {**statistic, "legend": letter},
        "effect": {
            "values": of_each(effect),
            "limit": test[f"largest_{effect}"],
            "legend": f"Effect ({outcome.units})" if signed else outcome.size.capitalize(),
        },
    }
    drawings |= {"apart": drawings["significant"] | {"apart": True}} if apart else {}
    shared = {"signed": signed, "masks": of_each("tested")}
    return {key: shared | arguments for key, arguments in drawings.items()}


class ModelSteps:
    """Adds ``glm`` with the given arguments, and the plots of its clusters or regions."""

    def __init__(self, graph: Graph, outcome: Outcome, **arguments: Any) -> None:
        self._graph, self.outcome = graph, outcome
        self.correction = arguments.get("correction", "max")
        self.test = test = graph.add("glm", glm, **arguments)
        self.tables = {name: test[name] for name in _TABLES}
        self.tables |= {"visits": test["visits"]} if outcome.visit_legend else {}
        plots = graph.add(
            "plots",
            plot_clusters,
            **{name: self.tables.get(name) for name in ("model", "values", "visits", "peaks")},
            legend=outcome.legend,
            visit_legend=outcome.visit_legend,
        )
        self.plots = {"scatter": plots["scatter"]}
        self.plots |= {"trajectories": plots["trajectories"]} if outcome.visit_legend else {}
        if "columns" in arguments:
            legend = outcome.effect_legend
            tables = {name: test[name] for name in ("model", "regions")}
            self.plots["forest"] = graph.add("forest", plot_regions, **tables, legend=legend)[
                "picture"
            ]

    def maps(self, ending: str = "") -> dict[str, Output]:
        """The maps of the image or first mesh or, with the ending ``_right``, of the second."""
        names = ["t" if self.outcome.is_signed else "f", *_MAPS, *_EFFECTS]
        names += [] if self.correction in ("max", "fdr") else ["p_corrected"]
        names += ["tfce"] if self.correction == "tfce" else []
        return {name: self.test[name + ending] for name in names}

    def pictures(
        self, endings: Sequence[str], *, apart: bool = False, **scene: list[Any]
    ) -> dict[str, Output]:
        """Draw the maps of the meshes with these endings; ``scene`` goes to ``plot_surfaces``.

        ``apart`` adds the significant vertices of each structure alone.
        """
        drawings = map_drawings(self.test, self.outcome, endings, apart=apart)
        return {
            key: self._graph.add(f"picture_{key}", plot_surfaces, **scene, **arguments)["picture"]
            for key, arguments in drawings.items()
        }


class GroupSteps:
    """Adds the cortical test. ``model`` holds the arguments of ``glm`` other than its meshes.

    ``templates`` has one or two hemispheres, each with a template file or None for fsaverage.
    ``parcellations`` gives, by hemisphere, subjects' labels and spheres to name clusters by;
    labels without a sphere are on the grid. ``grids`` gives, in place of the density, each
    hemisphere's sphere of fsLR and the vertices of it to test.
    """

    def __init__(
        self,
        graph: Graph,
        templates: Mapping[str, Path | None],
        density: str,
        model: Mapping[str, Any],
        outcome: Outcome,
        parcellations: Mapping[str, Sequence[tuple[Path, Path | None]]],
        grids: Mapping[str, tuple[Path, Path]] | None = None,
    ) -> None:
        grids = grids or {}
        on = {h: {"target": grids[h][0]} if grids else {"density": density} for h in templates}
        meshes = {
            hemi: graph.add(f"{hemi}_template", template, hemi=hemi, file=file, **on[hemi])
            for hemi, file in templates.items()
        }
        self.atlases = {
            hemi: graph.add(
                f"{hemi}_atlas",
                group_atlas,
                labels=[labels for labels, _ in pairs],
                spheres=[sphere or meshes[hemi]["sphere"] for _, sphere in pairs],
                **on[hemi],
            )["labels"]
            for hemi, pairs in parcellations.items()
        }
        self.endings = endings = dict(zip(meshes, ("", "_right"), strict=False))
        places = {f"mesh{endings[hemi]}": step["white"] for hemi, step in meshes.items()}
        places |= {f"labels{endings[hemi]}": labels for hemi, labels in self.atlases.items()}
        masks = {f"mask{endings[hemi]}": cortex for hemi, (_, cortex) in grids.items()}
        self.model = ModelSteps(graph, outcome, **model, **places, **masks)
        self.pictures = self.model.pictures(
            list(endings.values()),
            surfaces=[mesh["inflated"] for mesh in meshes.values()],
            names=[f"{SIDES[hemi]} hemisphere" for hemi in meshes],
            shadings=[mesh["depth"] for mesh in meshes.values()],
        )
