"""Every method's benchmark. Libraries load where they are used, so a process holds only its own."""

from cases import (
    diffusion,
    images,
    manifolds,
    measures,
    meshes,
    norms,
    results,
    spharm,
    statistics,
    tables,
)

CASES = [
    case
    for module in (
        meshes,
        measures,
        spharm,
        diffusion,
        statistics,
        results,
        norms,
        manifolds,
        images,
        tables,
    )
    for case in module.CASES
]
