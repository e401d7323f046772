"""The graph of left-right asymmetry, from both hemispheres' steps."""

from collections.abc import Mapping

from morphosphere.interfaces.nodes.asymmetry import asymmetry
from morphosphere.interfaces.nodes.symmetric_register import symmetric_register
from morphosphere.workflows.cortex import CortexSteps
from morphosphere.workflows.cortex_measures import AMOUNTS
from morphosphere.workflows.graph import Graph
from morphosphere.workflows.steps import Output

SYMMETRIC_REGISTER = "symmetric_register"


class AsymmetrySteps:
    """Adds ``spheres`` by hemisphere, and ``maps`` by measure.

    ``relative`` has the measures, each with whether to divide by the mean of both sides.
    """

    def __init__(
        self, graph: Graph, left: CortexSteps, right: CortexSteps, relative: Mapping[str, bool]
    ) -> None:
        settings = left.settings
        templates = [settings.template, right.settings.template] if settings.template else None
        self.spheres = {
            side.inputs.hemi: graph.add(
                f"{side.inputs.hemi}_{SYMMETRIC_REGISTER}",
                symmetric_register,
                surface=side.surfaces["white"],
                # A sphere that is not yet registered owes nothing to its own side's template.
                sphere=side.mapping["sphere"] if side.mapping else side.sphere,
                hemi=side.inputs.hemi,
                templates=templates,
            )["sphere"]
            for side in (left, right)
        }
        self.maps: dict[str, Output] = {
            name: graph.add(
                f"asymmetry_{name.replace('-', '_')}",
                asymmetry,
                left=left.native[name],
                right=right.native[name],
                left_sphere=self.spheres["L"],
                right_sphere=self.spheres["R"],
                left_mask=left.mask,
                right_mask=right.mask,
                amount=name in AMOUNTS,
                relative=is_relative,
                fwhm=settings.fwhm,
                density=settings.density,
                template=settings.template,
            )["asymmetry"]
            for name, is_relative in relative.items()
        }
