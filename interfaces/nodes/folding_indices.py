from pathlib import Path
from typing import Annotated, NamedTuple


class IndexMaps(NamedTuple):
    """Each vertex's share of four integrals, and the first two summed over the whole surface."""

    folding: Path
    curvature: Path
    rectified_mean: Path
    rectified_gaussian: Path
    folding_index: float
    curvature_index: float


def folding_indices(surface: Annotated[Path, "Surface, in mm."], *, out_dir: Path) -> IndexMaps:
    """Map the folding and curvature indices and rectified curvatures, as FreeSurfer defines them.

    Over a region, the sums of the first two maps are FoldInd and CurvInd, and the means of the
    other two are MeanCurv and GausCurv.
    """
    from morphosphere.io import hemisphere, read_surface, vertex_order, write_map
    from morphosphere.surface.measures import folding

    found = folding.folding_indices(read_surface(surface, topology="any"))
    side, order = hemisphere(surface), vertex_order(surface)
    paths = {
        name: write_map(out_dir / f"{name}.shape.gii", values, side, order=order)
        for name, values in vars(found).items()
    }
    return IndexMaps(
        **paths, folding_index=found.folding.sum(), curvature_index=found.curvature.sum()
    )
