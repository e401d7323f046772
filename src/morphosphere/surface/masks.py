"""Which vertices hold data, and which are medial wall."""

from functools import lru_cache

import numpy as np
from scipy import sparse

from morphosphere.core.arrays import Booleans, Floats
from morphosphere.core.errors import InputError
from morphosphere.core.labels import Labels
from morphosphere.core.labels import is_cortex as is_cortex
from morphosphere.core.mesh import Mesh
from morphosphere.core.topology import adjacency, patches

_WALL_SHARE = (0.005, 0.25)
_THINNEST_CORTEX_MM = 1.0


def usable_vertices(mesh: Mesh, values: Floats, mask: Booleans | None = None) -> Booleans:
    """Where values (n,) or (n, columns) are finite and inside the mask."""
    if np.ndim(values) not in (1, 2) or len(values) != mesh.n_vertices:
        raise InputError(
            f"values of shape {np.shape(values)} do not match {mesh.n_vertices} vertices."
        )
    if mask is None:
        return np.asarray(np.isfinite(values))
    if np.shape(mask) != (mesh.n_vertices,):
        raise InputError(
            f"a mask of shape {np.shape(mask)} does not match {mesh.n_vertices} vertices."
        )
    return np.asarray((np.isfinite(values).T & (np.asarray(mask) > 0)).T)


def without_wall(mesh: Mesh, values: Floats, mask: Booleans | None = None) -> Floats:
    """The values, with NaN outside the mask.

    With no mask, a column's exact zeros are taken for the medial wall if they hold one patch of
    at least 0.5% of the vertices, and cover at most a quarter of them.
    """
    cleaned = np.where(usable_vertices(mesh, values, mask), values, np.nan)
    if mask is None:
        for column in cleaned.reshape(mesh.n_vertices, -1).T:
            zero = column == 0
            least, most = _WALL_SHARE
            if least <= zero.mean() <= most and _largest_patch(mesh, zero.tobytes()) >= least:
                column[zero] = np.nan
    return cleaned


@lru_cache(maxsize=4)
def _largest_patch(mesh: Mesh, selected: bytes) -> float:
    """Its share of the vertices. The maps of a study mostly have the same wall."""
    return float((patches(mesh, np.frombuffer(selected, bool)) == 0).mean())


def cortex_from_labels(labels: Labels) -> Booleans:
    """The vertices of every region that is not unknown, corpus callosum or medial wall."""
    keys = [key for key, region in labels.regions.items() if is_cortex(region.name)]
    return np.isin(labels.keys, keys)


def cortex_from_thickness(mesh: Mesh, thickness: Floats) -> Booleans:
    """All but the largest patch thinner than 1 mm, and the islands that it encloses.

    Surface reconstructions pin the pial surface to the white one across the medial wall. If the
    patch is too small or too large to be that wall, everything is cortex.
    """
    wall = patches(mesh, ~(thickness >= _THINNEST_CORTEX_MM)) == 0
    if not _WALL_SHARE[0] <= wall.mean() <= _WALL_SHARE[1]:
        return np.ones(mesh.n_vertices, bool)
    return np.asarray(patches(mesh, ~wall) == 0)


def fill_outside(mesh: Mesh, values: Floats) -> Floats:
    """Make each NaN the mean of its neighbours, so that a series can be fitted across gaps."""
    filled = np.array(values, np.float64)
    for column in filled.reshape(mesh.n_vertices, -1).T:
        missing = np.isnan(column)
        if missing.all():
            raise InputError("the map has no usable value inside the mask.")
        if missing.any():
            from scipy.sparse.linalg import spsolve

            rows = adjacency(mesh)[np.flatnonzero(missing)].astype(float)
            system = sparse.diags_array(rows.sum(axis=1)) - rows[:, missing]
            column[missing] = spsolve(system.tocsc(), rows[:, ~missing] @ column[~missing])
    return filled
