"""The cortical graph's measures of size and folding that need no sphere."""

from collections.abc import Callable

from morphosphere.interfaces.nodes.area import area
from morphosphere.interfaces.nodes.folding_indices import folding_indices
from morphosphere.interfaces.nodes.grey_volume import grey_volume
from morphosphere.interfaces.nodes.gyrification import gyrification
from morphosphere.workflows.steps import Output, Step

# Each vertex holds a share of these, so they are summed where other measures are averaged.
AMOUNTS = ("area", "pial-area", "grey-volume", "folding-index", "curvature-index")


def add_size_and_folding(
    add: Callable[..., Step], white: Output, pial: Output | None
) -> dict[str, Output]:
    """The maps by measure. ``add(name, node, **arguments)`` adds a step to one hemisphere."""
    indices = add("folding_indices", folding_indices, surface=white)
    maps = {"folding-index": indices["folding"], "curvature-index": indices["curvature"]}
    if pial:
        hull = add("gyrification", gyrification, pial=pial)
        maps |= {
            "pial-area": add("pial_area", area, surface=pial)["area"],
            "grey-volume": add("grey_volume", grey_volume, white=white, pial=pial)["volume"],
            "gyrification": hull["gyrification"],
            "sulcal-depth": hull["depth"],
        }
    return maps
