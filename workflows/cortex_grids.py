"""The cortical graph's steps on a template's grid: resampling, and then smoothing."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from morphosphere.interfaces.engine.signature import NodeFunction
from morphosphere.interfaces.nodes.resample import resample
from morphosphere.interfaces.nodes.resample_labels import resample_labels
from morphosphere.interfaces.nodes.resample_surface import resample_surface
from morphosphere.interfaces.nodes.smooth import smooth
from morphosphere.workflows.cortex_measures import AMOUNTS
from morphosphere.workflows.steps import Output, Step


@dataclass(frozen=True)
class NativeResults:
    """What a hemisphere has on its own vertices, by name."""

    sphere: Output
    mask: Output
    surfaces: Mapping[str, Output]
    maps: Mapping[str, Output]
    atlases: Mapping[str, Output]


class GridSteps:
    """Adds the steps for one grid, and holds their outputs by name.

    ``add(name, node, **arguments)`` adds a step. ``grid`` is the ``density`` or ``target`` of the
    resampling nodes, and ``template`` the step that has the template on that grid.
    """

    def __init__(
        self,
        add: Callable[..., Step],
        native: NativeResults,
        grid: Mapping[str, str | Path],
        template: Step,
        fwhm: float,
    ) -> None:
        self._add, self._native, self._grid = add, native, grid
        self.surfaces = {
            name: self._carry(f"grid_{name}", resample_surface, surface=surface)
            for name, surface in native.surfaces.items()
        }
        self.mask = self._carry("grid_mask", resample_labels, labels=native.mask)
        self.atlases = {
            name: self._carry(f"grid_atlas_{name}", resample_labels, labels=labels)
            for name, labels in native.atlases.items()
        }
        self.resampled = {name: self._resample(name) for name in native.maps}
        self.smoothed = {name: self._smooth(name, template, fwhm) for name in native.maps}

    def _carry(self, name: str, node: NodeFunction, **arguments: Any) -> Output:
        step = self._add(name, node, sphere=self._native.sphere, **self._grid, **arguments)
        return step["resampled"]

    def _resample(self, name: str) -> Output:
        maps, mask = self._native.maps, self._native.mask
        weighting = {"amount": True} if name in AMOUNTS else {"areas": maps["area"], "mask": mask}
        return self._carry(f"grid_{name}", resample, values=maps[name], **weighting)

    def _smooth(self, name: str, template: Step, fwhm: float) -> Output:
        # Spread over the subject's own surface, area would come back unchanged.
        own = self.surfaces.get("midthickness", self.surfaces["white"])
        return self._add(
            f"smooth_{name}",
            smooth,
            surface=template["white"] if name in AMOUNTS else own,
            values=self.resampled[name],
            fwhm=fwhm,
            mask=self.mask,
            amount=name in AMOUNTS,
        )["smoothed"]
