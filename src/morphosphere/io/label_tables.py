"""Make a parcellation of the keys and the table that a file holds, so that no region is lost."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from morphosphere.core.errors import InputError
from morphosphere.core.labels import Labels, Region, numbered_region


def parcellation(values: Any, rows: Iterable[tuple[int, str | None, Any]]) -> Labels:
    """From each vertex's key, and rows of key, name and colour. What they lack is made up."""
    if not (np.isfinite(values).all() and (np.rint(values) == values).all()):
        raise InputError("holds values that are not whole numbers, so it is not a parcellation.")
    keys, regions = np.asarray(values, np.int32), dict[int, Region]()
    for key, name, colour in rows:
        usual = numbered_region(key)
        red, green, blue, alpha = usual.colour if None in colour[:3] else colour
        opacity = 1.0 if alpha is None else alpha
        region = Region((name or "").strip() or usual.name, (red, green, blue, opacity))
        if regions.setdefault(key, region).name != region.name and key in keys:
            raise InputError(
                f"gives key {key} to both {regions[key].name!r} and {region.name!r}, so their "
                "vertices cannot be told apart. Give each region its own key."
            )
    unnamed = {key: numbered_region(key) for key in np.unique(keys).tolist() if key > 0}
    return Labels(keys, dict(sorted((unnamed | regions).items())))
