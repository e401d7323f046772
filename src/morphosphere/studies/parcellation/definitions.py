"""What a surface model takes and gives. This module loads without torch."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from morphosphere.core.errors import InputError

KIND = "unet"
MAP_COLUMNS = tuple(f"map{number}" for number in range(1, 17))


class Parcel(NamedTuple):
    """A region of one side, and the number of the network's class for it."""

    key: int
    name: str
    colour: tuple[float, float, float, float]
    number: int


@dataclass(frozen=True)
class Definition:
    """``features`` are ours and ``maps`` the user's. ``parcels`` has each side that was trained on.

    For regression its lists are empty. The coarsest surface had ``fewest_vertices``.
    """

    features: list[str]
    maps: list[str]
    parcels: dict[str, list[Parcel]]
    fewest_vertices: int

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> "Definition":
        """Out of a stored model's arrays."""
        stored = json.loads(str(arrays["definition"]))
        parcels = {
            side: [Parcel(key, name, tuple(colour), number) for key, name, colour, number in rows]
            for side, rows in stored["parcels"].items()
        }
        return cls(**(stored | {"parcels": parcels}))

    def require_task(self, *, labels: bool) -> None:
        """Refuse a model of maps where labels are wanted, and the reverse."""
        if any(self.parcels.values()) != labels:
            does, node = ("a map", "predict-map") if labels else ("labels", "parcellate")
            raise InputError(f"this model predicts {does}. Use it with `morphosphere {node}`.")

    def side_for(self, hemi: str, *, mirror: bool = False) -> str:
        """The side whose labels a hemisphere gets."""
        if hemi in self.parcels:
            return hemi
        (known,) = self.parcels
        if not mirror:
            raise InputError(
                f"the model was trained on hemisphere {known} only, not on {hemi}. Train on both, "
                f"or give the subcommand --mirror to use what it learned of {known}."
            )
        return known
