import numpy as np
import pytest

from datasets import SPHERE, bean, write_label_image, write_subject
from morphosphere.interfaces.execution import execute
from morphosphere.interfaces.nodes.spharm import spharm
from morphosphere.io import fsaverage_map, fsaverage_surface, write_map, write_surface
from morphosphere.io.tables import write_table


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    """Inputs for every node, in a folder whose name has a space and a non-ASCII letter."""
    folder = write_subject(tmp_path_factory.mktemp("inputs") / "sujet é 1", "L")
    found = {path.name[3:]: path for path in folder.glob("*/lh.*")}
    for name in ("white", "pial"):
        arguments = {"surface": found[name], "sphere": found["sphere.reg"], "degree": 8}
        found[f"{name}.npz"] = execute(spharm, out_dir=folder / name, **arguments).coefficients
    rng, rows = np.random.default_rng(0), ["path\tgroup"]
    for person in range(8):
        write_map(folder / f"{person}.func.gii", rng.normal(size=SPHERE.n_vertices))
        rows.append(f"{person}.func.gii\t{'ab'[person % 2]}")
    found["table"] = folder / "table.tsv"
    found["table"].write_text("\n".join(rows))
    found["cohort"] = folder / "cohort.tsv"
    found["cohort"].write_text(
        "surface\tsphere\nsurf/lh.white\tsurf/lh.sphere.reg\nsurf/lh.pial\tn/a\n"
    )
    found["inflated"] = write_surface(
        folder / "inflated.surf.gii", fsaverage_surface("inflated", "L")
    )
    found["depth"] = write_map(folder / "depth.shape.gii", fsaverage_map("sulc", "L"))
    found["shapes"] = folder / "shapes.tsv"
    rows = [f"{name}\t{name}/coefficients.npz" for name in ("white", "pial")]
    found["shapes"].write_text("\n".join(["participant_id\tpath", *rows]))
    found["aseg"] = write_label_image(folder / "aseg.mgz", {17: bean()})
    points = (SPHERE.vertices * [10, 14, 8]).tolist()
    found["points"] = write_table(folder / "points.tsv", "xyz", points)
    return found
