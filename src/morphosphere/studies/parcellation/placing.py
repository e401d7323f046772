"""Put a hemisphere on the left template. A right one is mirrored, so both train one network."""

from dataclasses import dataclass

from morphosphere.core.arrays import Floats
from morphosphere.core.errors import InputError
from morphosphere.core.mesh import Mesh
from morphosphere.io.templates import StoredTemplate
from morphosphere.surface.mapping.sphere_map import sphere_map
from morphosphere.surface.registration.register import LEAST_SCORE, register
from morphosphere.surface.registration.symmetric import as_left
from morphosphere.surface.registration.template import Template


@dataclass(frozen=True, eq=False)
class Placed:
    """Where each native vertex lies on the template's sphere, its depth, and the fit's score."""

    points: Floats
    depth: Floats
    score: float

    @property
    def failed(self) -> bool:
        """Whether the sulci match the template too badly to trust."""
        return self.score < LEAST_SCORE


def place(surface: Mesh, sphere: Mesh | None, hemi: str, template: StoredTemplate) -> Placed:
    """Register a surface, mapping it first if it has no sphere. Refuses the other hemisphere."""
    sphere = sphere or sphere_map(surface).sphere
    variances = template.depth_variance, template.curvature_variance
    target = Template(
        template.sphere, template.depth, template.curvature, *variances, variances[0] is None
    )
    found = register(as_left(surface, hemi), as_left(sphere, hemi), target)
    if found.failed:
        side, other = ("left", "R") if hemi == "L" else ("right", "L")
        rival = register(as_left(surface, other), as_left(sphere, other), target)
        if rival.score > max(LEAST_SCORE, found.score + 0.05):
            raise InputError(
                f"is not a {side} hemisphere: its sulci match the template at {found.score:.2f}, "
                f"but at {rival.score:.2f} as hemisphere {other}. Check hemi, and that the "
                "coordinates are not mirrored."
            )
    return Placed(found.sphere.vertices, found.depth, found.score)
