"""The subcortical graphs: from a label map to fitted shapes, and from those to a test."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from morphosphere.interfaces.nodes.glm import glm
from morphosphere.interfaces.nodes.label_mesh import label_mesh
from morphosphere.interfaces.nodes.shape_align import shape_align
from morphosphere.interfaces.nodes.shape_fit import shape_fit
from morphosphere.interfaces.nodes.shape_modes import shape_modes
from morphosphere.interfaces.nodes.shape_predict import shape_predict
from morphosphere.interfaces.nodes.shape_summary import shape_summary
from morphosphere.interfaces.nodes.shape_vectors import shape_vectors
from morphosphere.interfaces.nodes.shape_volumes import shape_volumes
from morphosphere.interfaces.nodes.sphere_map import sphere_map
from morphosphere.workflows.graph import Graph
from morphosphere.workflows.group import ModelSteps, Outcome
from morphosphere.workflows.steps import Output, Step

_SHARED_WITH_PREDICTION = ("covariates", "phenotypes", "ignore_columns", "permutations", "seed")


# A ``Structure``, or the same of an image that an earlier step makes.
LabelUnion = tuple[Path | Output, Sequence[int], Path | Output | None]


class Structure(NamedTuple):
    """The union of some labels of an image."""

    image: Path
    numbers: Sequence[int]
    lookup: Path | None = None


class SubcortexSteps:
    """Adds one scan's structures to a graph. Their ``probabilities`` place them between voxels."""

    def __init__(
        self,
        graph: Graph,
        structures: Mapping[str, LabelUnion],
        probabilities: Output | None = None,
        *,
        degree: int = 24,
        bandwidth: float = 1e-3,
        max_change: float | None = None,
    ) -> None:
        self.meshes: dict[str, Step] = {}
        self.fits: dict[str, Step] = {}
        fitting = {"degree": degree, "bandwidth": bandwidth}
        shared = {"probabilities": probabilities, "max_change": max_change}
        for name, (image, numbers, lookup) in structures.items():
            meshing = {"image": image, "labels": list(map(str, numbers)), "lookup": lookup}
            mesh = graph.add(f"{name}_mesh", label_mesh, **meshing, **shared)
            surface = mesh["surface"]
            sphere = graph.add(f"{name}_sphere", sphere_map, surface=surface)["sphere"]
            fit = graph.add(f"{name}_fit", shape_fit, surface=surface, sphere=sphere, **fitting)
            self.meshes[name], self.fits[name] = mesh, fit
        fitted = [fit["coefficients"] for fit in self.fits.values()]
        self.summary = graph.add(
            "summary", shape_summary, coefficients=fitted, names=list(self.fits)
        )


class ShapeGroupSteps:
    """Aligns the shapes that a table lists, and tests one measure over all structures at once.

    Volumes need no alignment, so ``aligned`` is then None. ``measured`` is the step that gave them.
    ``apart`` also draws each structure alone.
    """

    def __init__(
        self,
        graph: Graph,
        table: Path,
        size: str,
        measure: str,
        model: Mapping[str, Any],
        outcome: Outcome,
        keep_faulty: bool = False,
        *,
        apart: bool = False,
    ) -> None:
        self._graph, self._table, self._size, self._model = graph, table, size, model
        self.pictures: dict[str, Output] = {}
        self.aligned: Step | None = None
        if measure == "volume":
            self.measured = graph.add(
                "volumes", shape_volumes, table=table, keep_faulty=keep_faulty
            )
            self.maps = self.measured["volumes"]
            self.model = ModelSteps(
                graph, outcome, table=self.maps, columns=["volume_mm3"], **model
            )
            return
        aligned = graph.add("align", shape_align, table=table, size=size, keep_faulty=keep_faulty)
        self.measured = self.aligned = aligned
        surface, pieces = aligned["mean"], aligned["structures"]
        if measure == "displacement-vector":
            self.maps = graph.add(
                "vectors", shape_vectors, table=aligned["surfaces"], mean=surface, structures=pieces
            )["maps"]
        else:
            self.maps = aligned[measure.replace("-", "_")]
        places = {"mesh": surface, "labels": pieces, "mask": pieces}
        self.model = ModelSteps(graph, outcome, table=self.maps, **places, **model)
        self.pictures = self.model.pictures([""], apart=apart, surfaces=[surface], pieces=[pieces])

    def add_modes(self, count: int | None) -> tuple[Step, Step]:
        """The modes, and the same model's global test of each structure's scores."""
        modes = self._graph.add("modes", shape_modes, table=self.measured["members"], modes=count)
        # Scores are signed, so they have no relative rate.
        change = self._model.get("change")
        own = {"correction": "max", "change": change if change in (None, "difference") else "rate"}
        model = {**self._model, **own, "table": modes["scans"], "columns": ["mode_*"]}
        return modes, self._graph.add("global", glm, **model)

    def add_prediction(self, target: str, confounds: Sequence[str]) -> Step:
        """Predict a column from the shapes, without the scans that the test leaves out."""
        return self._graph.add(
            "predict",
            shape_predict,
            table=self._table,
            faulty=self.measured["faulty"],
            target=target,
            confounds=list(confounds) or None,
            size=self._size,
            **{name: self._model.get(name) for name in _SHARED_WITH_PREDICTION},
        )
